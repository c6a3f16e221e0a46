//! Launches, and questions about kernels. Host code knows a kernel by the address of its stub.

use super::error::INVALID_DEVICE_FUNCTION;
use super::loading::function;
use super::registry::{self, SymbolKind};
use crate::api::launch::{cuLaunchCooperativeKernel, cuLaunchKernel, cuLaunchKernelEx};
use crate::api::launch_config::{Attribute, LaunchConfig, Shape};
use crate::api::module::{cuFuncGetAttribute, cuFuncSetAttribute, cuFuncSetCacheConfig};
use crate::api::occupancy::{
    cuOccupancyAvailableDynamicSMemPerBlock, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    cuOccupancyMaxActiveClusters, cuOccupancyMaxPotentialClusterSize,
};
use crate::call::{Out, ask, give};
use crate::handle::Handle;
use crate::status::{INVALID_VALUE, Result};

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

/// A pointer to each argument of a kernel.
type Arguments = *const *const u8;

/// A `cudaLaunchConfig_t`. Its attributes are laid out as the driver's are.
#[repr(C)]
struct Config {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// The start of a `cudaFuncAttributes`.
#[repr(C)]
struct FunctionAttributes {
    sizes: [usize; 3],
    numbers: [i32; 13],
}

/// The `CUfunction_attribute` of each of those fields.
const SIZES: [u32; 3] = [1, 2, 3];
const NUMBERS: [u32; 13] = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14];

fn narrow(shared_bytes: usize) -> u32 {
    shared_bytes.try_into().unwrap_or(u32::MAX)
}

fn for_the_driver(config: Option<&Config>) -> Result<LaunchConfig> {
    let config = config.ok_or(INVALID_VALUE)?;
    Ok(LaunchConfig {
        shape: Shape {
            grid: config.grid.0,
            block: config.block.0,
            shared_bytes: narrow(config.shared_bytes),
        },
        stream: config.stream,
        attributes: config.attributes,
        attribute_count: config.attribute_count,
    })
}

fn launch(
    stub: usize,
    grid: Dim3,
    block: Dim3,
    arguments: Arguments,
    shared_bytes: usize,
    stream: Handle,
) -> Result<()> {
    let Dim3([x, y, z]) = grid;
    let Dim3([width, height, depth]) = block;
    let shared = narrow(shared_bytes);
    cuLaunchKernel(
        function(stub)?,
        x,
        y,
        z,
        width,
        height,
        depth,
        shared,
        stream,
        arguments,
        std::ptr::null(),
    )
    .into()
}

/// A `cudaKernel_t` is the stub's address too, so that getting one loads nothing.
fn give_kernel(kernel: Out<usize>, stub: usize) -> Result<()> {
    match registry::symbol_at(stub) {
        Some(symbol) if symbol.kind == SymbolKind::Kernel => give(kernel, || Ok(stub)),
        _ => Err(INVALID_DEVICE_FUNCTION),
    }
}

runtime! {
    fn cudaLaunchKernel | cudaLaunchKernel_ptsz(
        stub: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: Handle
    ) {
        launch(stub, grid, block, arguments, shared_bytes, stream)
    }

    fn __cudaLaunchKernel | __cudaLaunchKernel_ptsz(
        kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: Handle
    ) {
        launch(kernel, grid, block, arguments, shared_bytes, stream)
    }

    fn cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz(
        stub: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: Handle
    ) {
        let Dim3([x, y, z]) = grid;
        let Dim3([width, height, depth]) = block;
        let shared = narrow(shared_bytes);
        cuLaunchCooperativeKernel(function(stub)?, x, y, z, width, height, depth, shared, stream, arguments)
    }

    fn cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz(config: Option<&Config>, stub: usize, arguments: Arguments) {
        cuLaunchKernelEx(Some(&for_the_driver(config)?), function(stub)?, arguments, std::ptr::null())
    }

    fn cudaGetKernel(kernel: Out<usize>, stub: usize) { give_kernel(kernel, stub) }
    fn __cudaGetKernel(kernel: Out<usize>, stub: usize) { give_kernel(kernel, stub) }
    fn cudaGetFuncBySymbol(out: Out<Handle>, stub: usize) { give(out, || function(stub)) }

    fn cudaFuncGetAttributes(out: Out<FunctionAttributes>, stub: usize) {
        give(out, || {
            let function = function(stub)?;
            // A live function has every one of them.
            let value = |attribute| ask(|value| cuFuncGetAttribute(value, attribute, function)).unwrap_or(0);
            Ok(FunctionAttributes { sizes: SIZES.map(|size| value(size) as usize), numbers: NUMBERS.map(value) })
        })
    }

    fn cudaFuncSetAttribute(stub: usize, attribute: u32, value: i32) {
        cuFuncSetAttribute(function(stub)?, attribute, value)
    }

    fn cudaFuncSetCacheConfig(stub: usize, config: u32) { cuFuncSetCacheConfig(function(stub)?, config) }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<i32>, stub: usize, threads: i32, shared: usize) {
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function(stub)?, threads, shared, 0)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<i32>, stub: usize, threads: i32, shared: usize, flags: u32
    ) {
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function(stub)?, threads, shared, flags)
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(bytes: Out<usize>, stub: usize, blocks: i32, threads: i32) {
        cuOccupancyAvailableDynamicSMemPerBlock(bytes, function(stub)?, blocks, threads)
    }

    fn cudaOccupancyMaxActiveClusters(clusters: Out<i32>, stub: usize, config: Option<&Config>) {
        cuOccupancyMaxActiveClusters(clusters, function(stub)?, Some(&for_the_driver(config)?))
    }

    fn cudaOccupancyMaxPotentialClusterSize(blocks: Out<i32>, stub: usize, config: Option<&Config>) {
        cuOccupancyMaxPotentialClusterSize(blocks, function(stub)?, Some(&for_the_driver(config)?))
    }
}

/// `<<<>>>` pushes its configuration and calls the kernel's stub, which pops that and launches. An
/// argument of the kernel may launch another in between.
pub(super) mod hooks {
    use std::cell::RefCell;
    use std::mem::ManuallyDrop;

    use super::Dim3;
    use crate::api::cudart::error::MISSING_CONFIGURATION;
    use crate::call::{Out, give_if_wanted};
    use crate::handle::Handle;
    use crate::runtime_call::set_last_error;
    use crate::status::{SUCCESS, Status};

    functions![__cudaPushCallConfiguration, __cudaPopCallConfiguration];

    type Configuration = (Dim3, Dim3, usize, Handle);

    thread_local! {
        /// It has no destructor, since host code may launch from its own destructors.
        static PUSHED: ManuallyDrop<RefCell<Vec<Configuration>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    }

    extern "C" fn __cudaPushCallConfiguration(
        grid: Dim3,
        block: Dim3,
        shared_bytes: usize,
        stream: Handle,
    ) -> Status {
        PUSHED.with(|pushed| {
            pushed
                .borrow_mut()
                .push((grid, block, shared_bytes, stream))
        });
        SUCCESS
    }

    extern "C" fn __cudaPopCallConfiguration(
        grid: Out<Dim3>,
        block: Out<Dim3>,
        shared_bytes: Out<usize>,
        stream: Out<Handle>,
    ) -> Status {
        let Some(last) = PUSHED.with(|pushed| pushed.borrow_mut().pop()) else {
            return set_last_error(MISSING_CONFIGURATION);
        };
        give_if_wanted(grid, last.0);
        give_if_wanted(block, last.1);
        give_if_wanted(shared_bytes, last.2);
        give_if_wanted(stream, last.3);
        SUCCESS
    }
}
