//! A user's kernel on a GPU: between its guards, and within its time limit.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use bytemuck::bytes_of;
use cudarc::driver::sys::{self, CUfunction_attribute, CUresult};
use cudarc::driver::{DriverError, result};
use gputest_sim::Region;
use gputest_sim::finding::{Fault, Finding, FindingKind};

use super::extended_launch::{self, INVALID_CLUSTER_SIZE};
use super::gate::{Activity, take_turn};
use super::guard::Watch;
use super::module::DriverFunction;
use super::status::{Doing, describe};
use super::stream::Stream;
use crate::backend::builtin::{Builtin, THREADS, ptx};
use crate::backend::interface::CheckedLaunch;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long to poll without sleeping, which keeps short launches quick.
const SPIN: Duration = Duration::from_millis(5);
/// After that, each sleep is the time so far divided by this, so a launch ends at most 5% late.
const SLEEP_DIVISOR: u32 = 20;

/// The guard kernel has a row of blocks for each zone, and takes further zones in turn.
const MOST_GUARD_ROWS: u64 = 64;
/// A row has enough threads to give each this many bytes of the longest zone, within the two limits
/// below.
const GUARD_BYTES_PER_THREAD: u64 = 64;
const LEAST_GUARD_BLOCKS: u64 = 4;
const GUARD_BLOCKS_PER_SM: u64 = 8;

/// When the guard kernel runs. The kernel reads this as its `bool after`.
#[derive(Clone, Copy)]
pub(super) enum GuardPass {
    BeforeLaunch = 0,
    AfterLaunch = 1,
}

/// Runs a kernel to its end, and gives the faults that the GPU or the guards show.
pub(super) fn launch_guarded(
    stream: &Stream,
    function: DriverFunction,
    launch: &CheckedLaunch,
) -> Result<Vec<Finding>> {
    with_guards(
        stream,
        &launch.kernel.name,
        launch.regions,
        |watch, table| {
            // The first pass has loaded the guard kernel, so the second needs no turn of its own.
            let _turn = take_turn(Activity::Running)?;
            start(stream, function, launch)?;
            // A quick fault can make this fail, and the wait tells of it better.
            let guarded = enqueue_guards(stream, watch, table, GuardPass::AfterLaunch);
            match finish(stream, launch.options.timeout.unwrap_or(DEFAULT_TIMEOUT))? {
                Ok(()) => guarded.map(|()| None),
                Err(error) => fault_of(error).map(Some),
            }
        },
    )
}

/// Starts the guards' first pass over `regions`, and gives the findings of `run`. That gives the fault which has
/// ended a kernel, or else starts the second pass. Its arguments are those of [`enqueue_guards`].
pub(super) fn with_guards(
    stream: &Stream,
    kernel: &str,
    regions: &[Region],
    run: impl FnOnce(&Watch, u64) -> Result<Option<Fault>>,
) -> Result<Vec<Finding>> {
    let mut watch = Watch::plan(regions, &lock(&stream.allocations));
    let table = stream.allocate(size_of_val(&*watch.zones))?;
    let watched = || -> Result<_> {
        stream.write(table, bytemuck::cast_slice(&watch.zones))?;
        enqueue_guards(stream, &watch, table, GuardPass::BeforeLaunch)?;
        let fault = run(&watch, table)?;
        if fault.is_none() {
            stream.read(table, bytemuck::cast_slice_mut(&mut watch.zones))?;
        }
        Ok(fault)
    };
    let fault = watched();
    stream.free(table);
    let finding = |fault| Finding {
        kernel: kernel.to_owned(),
        fault,
        sites: Vec::new(),
        count: 1,
    };
    Ok(fault?
        .into_iter()
        .chain(watch.faults())
        .map(finding)
        .collect())
}

/// The fault of a kernel that an error stands for, if it stands for one.
pub(super) fn fault_of(error: DriverError) -> Result<Fault> {
    let kind = fault_kind(error).ok_or(error).doing("run a kernel")?;
    Ok(Fault::GpuError {
        kind,
        error: describe(error),
    })
}

pub(super) fn timed_out(limit: Duration) -> Error {
    let message = format!(
        "it was still running after {limit:?}. If it is only slow, raise `timeout_secs`; \
         if it hangs, GPUTEST_DEVICE=sim shows where"
    );
    Error::new(ErrorKind::Timeout, message)
}

pub(super) fn enqueue_guards(
    stream: &Stream,
    watch: &Watch,
    table: u64,
    pass: GuardPass,
) -> Result<()> {
    let Some(longest) = watch.zones.iter().map(|zone| zone.len).max() else {
        return Ok(());
    };
    let count = watch.zones.len() as u64;
    let most_blocks = stream.device.info.multiprocessors as u64 * GUARD_BLOCKS_PER_SM;
    let blocks = longest
        .div_ceil(THREADS as u64 * GUARD_BYTES_PER_THREAD)
        .clamp(LEAST_GUARD_BLOCKS, most_blocks);
    let grid = [blocks as u32, count.min(MOST_GUARD_ROWS) as u32, 1];
    let kernel = Builtin {
        ptx: ptx::GUARD,
        name: "watch",
    };
    let arguments = [bytes_of(&table), bytes_of(&count), &[pass as u8]];
    // SAFETY: these are the three parameters of `watch`, which touches device memory alone.
    unsafe { stream.enqueue(kernel, grid, &arguments) }
}

fn start(stream: &Stream, function: DriverFunction, launch: &CheckedLaunch) -> Result<()> {
    let argument = |offset| launch.params[offset..].as_ptr().cast_mut().cast();
    let mut args: Vec<*mut c_void> = launch.kernel.param_offsets().map(argument).collect();
    let enqueue = if launch.cooperative {
        result::launch_cooperative_kernel
    } else {
        result::launch_kernel
    };
    let shared = launch.shared_bytes as u32;
    let opt_in = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let opted_in = if shared == 0 {
        Ok(())
    } else {
        // SAFETY: the function's module is loaded.
        unsafe { result::function::set_function_attribute(function.0, opt_in, shared as i32) }
    };
    let grid = launch.grid.into();
    let block = launch.block.into();
    let handle = stream.inner.cu_stream();
    // SAFETY: the arguments were checked against the kernel's parameters in number and size. They
    // hold no address of host memory, so whatever the kernel does, it does to the GPU.
    let start = |()| unsafe {
        if launch.cluster.is_some() || launch.dependent {
            extended_launch::enqueue(function, launch, handle, &mut args)
        } else {
            enqueue(function.0, grid, block, shared, handle, &mut args)
        }
    };
    let started = opted_in.and_then(start);

    let refusal = match started.map_err(|error| error.0) {
        Err(CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) => {
            "the block needs more registers than the GPU has"
        }
        Err(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) => {
            "the GPU cannot hold the whole grid at once"
        }
        Err(CUresult::CUDA_ERROR_INVALID_VALUE) => {
            "the driver refuses this grid, block or shared memory"
        }
        Err(status) if status as u32 == INVALID_CLUSTER_SIZE => {
            "the GPU cannot hold a cluster of this size, with this block and shared memory"
        }
        _ => return started.doing("start a kernel"),
    };
    Err(Error::new(ErrorKind::LaunchConfig, refusal))
}

/// Waits for the stream, and gives its status.
fn finish(stream: &Stream, limit: Duration) -> Result<Result<(), DriverError>> {
    let start = Instant::now();
    loop {
        // SAFETY: the stream is live.
        let status = unsafe { sys::cuStreamQuery(stream.inner.cu_stream()) };
        let waited = start.elapsed();
        if status != CUresult::CUDA_ERROR_NOT_READY {
            return Ok(status.result());
        } else if waited > limit {
            stream.device.halt();
            return Err(timed_out(limit));
        } else if waited > SPIN {
            std::thread::sleep((waited / SLEEP_DIVISOR).min(SPIN));
        }
    }
}

fn fault_kind(error: DriverError) -> Option<FindingKind> {
    Some(match error.0 {
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE => {
            FindingKind::OutOfBounds
        }
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => FindingKind::Misaligned,
        CUresult::CUDA_ERROR_ASSERT => FindingKind::Assert,
        CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR => FindingKind::StackOverflow,
        CUresult::CUDA_ERROR_LAUNCH_FAILED
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_INVALID_PC => FindingKind::Trap,
        _ => return None,
    })
}
