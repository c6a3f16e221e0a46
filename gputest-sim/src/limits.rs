//! What the simulator refuses to go beyond.

/// Bytes of PTX text in one program.
pub const SOURCE_BYTES: usize = 256 << 20;
/// Levels of braces in a function or an initialiser, and of operators in a constant expression.
pub const NESTING: usize = 256;
/// Calls in progress in one thread.
pub const CALL_DEPTH: usize = 1024;
/// Bytes of one local variable, as on the hardware.
pub const LOCAL_BYTES: usize = 512 << 10;
/// Bytes of registers and local memory in one thread, over all its calls.
pub const STACK_BYTES: usize = 1 << 20;
/// Bytes of static and dynamic shared memory in one block.
pub const SHARED_BYTES: usize = 256 << 10;
/// Bytes of shared memory that the driver sets aside in each block, as on the hardware.
pub const RESERVED_SHARED_BYTES: usize = 1024;
/// Bytes of parameters of one kernel, as on the hardware.
pub const PARAM_BYTES: usize = 32_764;
/// Bytes of global memory on one device.
pub const MEMORY_BYTES: usize = 8 << 30;
/// Bytes of registers, local and shared memory in all the blocks that are in progress at once.
pub const RESIDENT_BYTES: usize = 2 << 30;
/// Blocks that are in progress at once, which is also the largest cooperative grid.
pub const RESIDENT_BLOCKS: usize = 4096;
/// Threads in one block, as on the hardware.
pub const BLOCK_THREADS: usize = 1024;
/// Threads of a block in x, y and z, as on the hardware.
pub const BLOCK_EXTENTS: [u32; 3] = [1024, 1024, 64];
/// Blocks of a grid in x, y and z, as on the hardware.
pub const GRID_EXTENTS: [u32; 3] = [(1 << 31) - 1, 65_535, 65_535];
/// Bytes of shared memory in a block that has not opted into more, as on the hardware.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;
/// Named barriers in one block, as on the hardware.
pub const BARRIERS: usize = 16;
/// Arrivals or bytes that an mbarrier can await, as on the hardware.
pub const MBARRIER_COUNT: i64 = (1 << 20) - 1;
/// Blocks in one grid.
pub const GRID_BLOCKS: u64 = 1 << 24;
/// The value of `%nsmid`.
pub const MULTIPROCESSORS: u32 = 4;
/// Bytes that one launch may print. The rest is dropped, and a last line says so.
pub const PRINTED_BYTES: usize = 1 << 20;
/// Distinct findings of one kind in one launch.
pub const FINDINGS: usize = 32;
/// Faults, repeats included, after which a launch that has failed is not run further.
pub const FAILURES: u64 = 1 << 20;
/// The default of [`LaunchLimits::max_steps`](crate::LaunchLimits::max_steps).
pub const DEFAULT_MAX_STEPS: u64 = 50_000_000;

/// The blocks of a cluster that every card with clusters allows.
pub const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

/// The blocks of a cluster that an H100 allows a kernel which opts in.
pub const CLUSTER_BLOCKS: u32 = 16;

/// Warps in a warpgroup, as on the hardware.
pub(crate) const WARPGROUP_WARPS: usize = 4;
