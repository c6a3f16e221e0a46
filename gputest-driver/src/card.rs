//! The card that the driver describes. Its limits are those of the CUDA programming guide's table.

use gputest_sim::limits::{
    BLOCK_EXTENTS, BLOCK_THREADS, DEFAULT_SHARED_BYTES, GRID_EXTENTS, MULTIPROCESSORS,
};
use gputest_sim::{Arch, CardLimits};

pub(crate) const WARP_SIZE: usize = 32;
pub(crate) const PITCH_ALIGNMENT: usize = 512;
pub(crate) const GREATEST_PRIORITY: i32 = -5;
/// The last `CUdevice_attribute` of CUDA 13.0.
const LAST_ATTRIBUTE: i32 = 147;

#[derive(Clone, Copy)]
pub(crate) struct Card(pub Arch);

impl Card {
    /// From sm_90 on, a kernel may declare all that it could opt in to, and then needs no opt-in.
    pub fn max_static_shared_bytes(self) -> usize {
        if self.0.sm() >= 90 {
            self.0.max_shared_bytes()
        } else {
            DEFAULT_SHARED_BYTES
        }
    }

    /// No real card of the architecture has more multiprocessors than this.
    pub fn most_multiprocessors(self) -> usize {
        if self.0.sm() > 90 { 192 } else { 144 }
    }

    pub fn threads_per_multiprocessor(self) -> usize {
        self.0.limits().resident_threads
    }

    fn blocks_per_multiprocessor(self) -> usize {
        self.0.limits().resident_blocks
    }

    pub fn shared_bytes_per_multiprocessor(self) -> usize {
        self.0.max_shared_bytes() + self.0.limits().reserved_shared_bytes
    }

    /// How many blocks one multiprocessor holds at once, if it has the registers for them.
    pub fn resident_blocks(self, threads: usize, shared_bytes: usize) -> usize {
        let by_threads = self.threads_per_multiprocessor() / threads.next_multiple_of(WARP_SIZE);
        let limits = self.0.limits();
        let taken = (shared_bytes + limits.reserved_shared_bytes).max(1);
        let by_memory =
            self.shared_bytes_per_multiprocessor() / taken.next_multiple_of(limits.shared_granule);
        by_threads
            .min(by_memory)
            .min(self.blocks_per_multiprocessor())
    }

    /// The value of a `CUdevice_attribute`. It is 0 for a feature that the simulator lacks.
    pub fn attribute(self, attribute: i32) -> Option<i32> {
        let sm = self.0.sm() as usize;
        let value = match attribute {
            1 => BLOCK_THREADS,                                      // MAX_THREADS_PER_BLOCK
            2..=4 => BLOCK_EXTENTS[attribute as usize - 2] as usize, // MAX_BLOCK_DIM_X to _Z
            5..=7 => GRID_EXTENTS[attribute as usize - 5] as usize,  // MAX_GRID_DIM_X to _Z
            8 => DEFAULT_SHARED_BYTES,                               // MAX_SHARED_MEMORY_PER_BLOCK
            9 => 64 << 10,                                           // TOTAL_CONSTANT_MEMORY
            10 => WARP_SIZE,
            11 => i32::MAX as usize,                   // MAX_PITCH
            12 | 82 => CardLimits::REGISTERS as usize, // MAX_REGISTERS_PER_BLOCK and _MULTIPROCESSOR
            13 | 36 => 1_000_000,                      // CLOCK_RATE, MEMORY_CLOCK_RATE
            14 | 30 => PITCH_ALIGNMENT,                // TEXTURE_ and SURFACE_ALIGNMENT
            15 | 31 | 40 => 1, // GPU_OVERLAP, CONCURRENT_KERNELS, ASYNC_ENGINE_COUNT
            16 => MULTIPROCESSORS as usize,
            19 | 41 => 1,  // CAN_MAP_HOST_MEMORY, UNIFIED_ADDRESSING
            37 => 256,     // GLOBAL_MEMORY_BUS_WIDTH
            38 => 4 << 20, // L2_CACHE_SIZE
            39 => self.threads_per_multiprocessor(),
            51 => 32,      // TEXTURE_PITCH_ALIGNMENT
            75 => sm / 10, // COMPUTE_CAPABILITY_MAJOR
            76 => sm % 10, // COMPUTE_CAPABILITY_MINOR
            78..=80 => 1,  // STREAM_PRIORITIES_ and L1_CACHE_SUPPORTED
            81 => self.shared_bytes_per_multiprocessor(),
            83 | 89 => 1,  // MANAGED_MEMORY, CONCURRENT_MANAGED_ACCESS
            87 => 2,       // SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
            95 | 115 => 1, // COOPERATIVE_LAUNCH, MEMORY_POOLS_SUPPORTED
            97 => self.0.max_shared_bytes(), // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
            106 => self.blocks_per_multiprocessor(),
            111 => self.0.limits().reserved_shared_bytes,
            120 | 127 => usize::from(sm >= 90), // CLUSTER_LAUNCH, TENSOR_MAP_ACCESS_SUPPORTED
            _ if (1..=LAST_ATTRIBUTE).contains(&attribute) => 0,
            _ => return None,
        };
        Some(value as i32)
    }
}
