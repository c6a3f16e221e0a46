//! Each fault of host code, as a program and its right twin.
//!
//! A report must quote the lines that are marked `// first` and `// second`. The twins run on a GPU
//! too.

use std::sync::mpsc::channel;

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{self, CudaBlas};
use cudarc::curand;
use cudarc::driver::sys::{
    self, CUfunction_attribute, CUgraphInstantiate_flags, CUstreamCaptureMode,
};
use cudarc::driver::{CudaGraph, DriverError, PushKernelArg, result};
use gputest::FindingKind::{InvalidCall, OutOfBounds, Race};
use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};
use crate::host::{
    BYTES, Host, N, Outcome, allocate, assert_found, call_on_the_host, clear, copy, download, free,
    hold, one_block, order,
};

const ALL: [i32; 2] = [0, 1];
const LIBRARY_FAILED: DriverError = DriverError(sys::CUresult::CUDA_ERROR_LAUNCH_FAILED);

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Faulty,
    Right,
}

impl Version {
    fn pick<T>(self, faulty: T, right: T) -> T {
        if self == Self::Faulty { faulty } else { right }
    }

    /// Does what only the right twin does.
    fn mend(self, step: impl FnOnce() -> Outcome) -> Outcome {
        if self == Self::Right { step() } else { Ok(()) }
    }
}

macro_rules! faults {
    ($($program:ident: $kind:ident, $phrases:expr;)*) => {
        const PROGRAMS: usize = [$(stringify!($program)),*].len();
        $(mod $program {
            use super::*;

            #[gpu_test]
            #[ignore = "another test's wait could hide the fault, so `each_is_named` gives it a process"]
            fn is_named() {
                let host = Host::new(&Gpu::simulator());
                assert!($program(&host, Version::Faulty).is_err());
                assert_found($kind, &[&["// first", "// second"][..], &$phrases].concat());
                // The error is not sticky.
                $program(&host, Version::Right).unwrap();
            }

            #[gpu_test]
            fn twin_passes(gpu: &Gpu) {
                let host = Host::new(gpu);
                $program(&host, Version::Right).unwrap();
                host.a.synchronize().and(host.b.synchronize()).unwrap();
            }
        })*
    };
}

faults! {
    two_kernels_write: Race, ["bytes 124..128", "allocation of 256 bytes from tests/driver/host.rs:", "`fill`", "`increment`"];
    interleaved_kernels_meet: Race, ["bytes 4..8"];
    a_copy_reads_what_a_kernel_writes: Race, ["written on one stream and read on another", "cuMemcpyDtoHAsync"];
    a_memset_overtakes_a_copy: Race, ["read on one stream and written on another", "cuMemsetD8Async"];
    the_event_is_recorded_too_early: Race, [];
    the_default_stream_orders_only_blocking_streams: Race, ["the default stream"];
    a_plain_update_meets_atomic_ones: Race, ["`increment_atomically`"];
    kernels_share_a_variable: Race, ["module's variable of 4 bytes"];
    branches_of_a_graph_meet: Race, ["branch 1 of a graph", "branch 2 of a graph"];
    the_earlier_call_runs_later: Race, [];
    a_product_reads_too_early: Race, ["read by cublasSgemm"];
    memory_is_used_before_its_allocation: Race, ["does not wait for the allocation"];
    memory_is_freed_under_a_kernel: Race, ["freed while it may still be written", "cuMemFreeAsync"];
    pooled_memory_is_freed_with_no_wait: Race, ["cuMemFree_v2"];
    a_kernel_uses_freed_memory: OutOfBounds, ["kernels.cu:2", "freed by cuMemFreeAsync", "has freed the allocation of 128 bytes"];
    a_copy_uses_freed_memory: OutOfBounds, ["read after it has been freed"];
    a_graph_uses_freed_memory: OutOfBounds, ["written after it has been freed"];
    a_copy_goes_past_its_allocation: OutOfBounds, ["128 bytes are written from byte 4", "past its end"];
    a_copy_goes_past_pinned_memory: OutOfBounds, ["pinned allocation of 124 bytes"];
    a_kernel_goes_past_its_allocation: OutOfBounds, ["kernels.cu:2", "allocation of 128 bytes from tests/driver/host.rs:"];
    a_kernel_goes_past_managed_memory: OutOfBounds, ["kernels.cu:2", "managed allocation of 128 bytes"];
    a_product_goes_past_its_output: OutOfBounds, ["written by cublasSgemm"];
    random_numbers_go_past_their_allocation: OutOfBounds, ["written by curandGenerateUniform"];
    memory_is_freed_twice: InvalidCall, ["freed twice"];
    memory_is_freed_by_an_inner_address: InvalidCall, ["its byte 4, not of its start"];
    no_host_function_tells_of_the_end: Race, [];
    shared_memory_has_no_opt_in: InvalidCall, ["49156 bytes", "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"];
}

#[test]
fn each_is_named() {
    let mut tests = own_tests("::is_named");
    tests.args(["--ignored", "--test-threads=1"]);
    assert_prints(&mut tests, &[&format!("ok. {PROGRAMS} passed")]);
}

fn two_kernels_write(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(2 * N);
    let upper_half = [version.pick(31, 32), 1];
    host.run(&host.a, "fill", x, ALL)?; // first
    host.run(&host.b, "increment", x, upper_half) // second
}

fn interleaved_kernels_meet(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(2 * N);
    let even = [0, version.pick(1, 2)];
    host.run(&host.a, "fill", x, [1, 2])?; // first
    host.run(&host.b, "fill", x, even) // second
}

fn a_copy_reads_what_a_kernel_writes(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    host.run(&host.a, "fill", x, ALL)?; // first
    version.mend(|| order(&host.a, &host.b))?;
    assert_eq!(download(&host.b, x)?, [7; N]); // second
    Ok(())
}

fn a_memset_overtakes_a_copy(host: &Host, version: Version) -> Outcome {
    let [x, y] = [N; 2].map(|count| host.zeros(count));
    copy(&host.a, y, x, BYTES)?; // first
    version.mend(|| host.a.synchronize())?;
    clear(&host.b, x, BYTES) // second
}

fn the_event_is_recorded_too_early(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let event = host.a.record_event(None)?;
    host.run(&host.a, "fill", x, ALL)?; // first
    version.mend(|| event.record(&host.a))?;
    host.b.wait(&event)?;
    host.run(&host.b, "increment", x, ALL) // second
}

fn the_default_stream_orders_only_blocking_streams(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let context = host.a.context();
    let other = version.pick(host.a.clone(), context.per_thread_stream());
    host.run(&other, "fill", x, ALL)?; // first
    clear(&context.default_stream(), x, BYTES)?; // second
    host.run(&other, "increment", x, ALL)?;
    assert_eq!(download(&context.default_stream(), x)?, [1; N]);
    Ok(())
}

fn a_plain_update_meets_atomic_ones(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let kernel = version.pick("increment", "increment_atomically");
    host.run(&host.a, "increment_atomically", x, ALL)?; // first
    host.run(&host.b, kernel, x, ALL) // second
}

fn kernels_share_a_variable(host: &Host, version: Version) -> Outcome {
    host.a.synchronize().and(host.b.synchronize())?;
    host.run(&host.a, "count", 0, ALL)?; // first
    version.mend(|| order(&host.a, &host.b))?;
    host.run(&host.b, "count", 0, ALL) // second
}

fn capture(host: &Host, work: impl FnOnce() -> Outcome) -> Outcome<CudaGraph> {
    host.a
        .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    work()?;
    Ok(host.a.end_capture(CUgraphInstantiate_flags(0))?.unwrap())
}

fn branches_of_a_graph_meet(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let graph = capture(host, || {
        order(&host.a, &host.b)?;
        clear(&host.a, x, BYTES)?; // first
        version.mend(|| order(&host.a, &host.b))?;
        clear(&host.b, x, BYTES)?; // second
        order(&host.b, &host.a)
    })?;
    graph.launch()?;
    graph.launch()
}

/// The error comes from the wait, since the call at fault has returned by the time that its work runs.
fn the_earlier_call_runs_later(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let held = hold(&host.a)?;
    clear(&host.a, x, BYTES).unwrap(); // first
    version.mend(|| order(&host.a, &host.b))?;
    clear(&host.b, x, BYTES).unwrap(); // second
    if version == Version::Faulty {
        host.b.synchronize().unwrap();
    }
    drop(held);
    host.a.synchronize()
}

/// Multiplies two matrices of 4 by 4 at `x`, into `y` with this leading dimension.
fn product(blas: &CudaBlas, x: u64, y: u64, ld: i32) -> Outcome {
    let [x, y] = [x, y].map(|address| address as *mut f32);
    let n = CUBLAS_OP_N;
    // SAFETY: only device memory is touched.
    unsafe { cublas::result::sgemm(*blas.handle(), n, n, 4, 4, 4, &1.0, x, 4, x, 4, &0.0, y, ld) }
        .map_err(|_| LIBRARY_FAILED)
}

fn a_product_reads_too_early(host: &Host, version: Version) -> Outcome {
    let blas = CudaBlas::new(host.b.clone()).unwrap();
    let [x, y] = [N; 2].map(|count| host.zeros(count));
    clear(&host.a, x, BYTES)?; // first
    version.mend(|| order(&host.a, &host.b))?;
    product(&blas, x, y, 4) // second
}

fn memory_is_used_before_its_allocation(host: &Host, version: Version) -> Outcome {
    let x = allocate(&host.a, BYTES)?; // first
    version.mend(|| order(&host.a, &host.b))?;
    clear(&host.b, x, BYTES) // second
}

fn memory_is_freed_under_a_kernel(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    host.run(&host.b, "fill", x, ALL)?; // first
    version.mend(|| order(&host.b, &host.a))?;
    free(&host.a, x) // second
}

fn pooled_memory_is_freed_with_no_wait(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    host.run(&host.a, "fill", x, ALL)?; // first
    version.mend(|| host.a.synchronize())?;
    // SAFETY: no reference points to the memory.
    unsafe { result::free_sync(x) } // second
}

/// An allocation that the faulty version has freed. On a GPU, the next one might take its place.
fn stale(host: &Host, version: Version) -> Outcome<u64> {
    let x = host.zeros(N);
    if version == Version::Faulty {
        free(&host.a, x)?; // first
    }
    assert_ne!(host.zeros(N), x);
    Ok(x)
}

fn a_kernel_uses_freed_memory(host: &Host, version: Version) -> Outcome {
    let x = stale(host, version)?;
    host.run(&host.a, "fill", x, ALL) // second
}

fn a_copy_uses_freed_memory(host: &Host, version: Version) -> Outcome {
    let x = stale(host, version)?;
    download(&host.a, x).map(drop) // second
}

fn a_graph_uses_freed_memory(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let graph = capture(host, || clear(&host.a, x, BYTES))?; // first
    version.mend(|| graph.launch())?;
    free(&host.a, x)?; // second
    if version == Version::Faulty {
        graph.launch()
    } else {
        Ok(())
    }
}

fn a_copy_goes_past_its_allocation(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let y = allocate(&host.a, BYTES)?; // first
    copy(&host.a, y + version.pick(4, 0), x, BYTES) // second
}

fn a_copy_goes_past_pinned_memory(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    let bytes = BYTES - version.pick(4, 0);
    // SAFETY: the memory is never read.
    let pinned = unsafe { result::malloc_host(bytes, 0) }?; // first
    copy(&host.a, pinned as u64, x, BYTES) // second
}

fn a_kernel_goes_past_its_allocation(host: &Host, version: Version) -> Outcome {
    let x = allocate(&host.a, BYTES)?;
    let shifted = [version.pick(1, 0), 1];
    host.run(&host.a, "fill", x, shifted) // first // second
}

fn a_kernel_goes_past_managed_memory(host: &Host, version: Version) -> Outcome {
    let global = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL;
    // SAFETY: the host does not touch the memory.
    let [x, _neighbour] =
        [BYTES; 2].map(|bytes| unsafe { result::malloc_managed(bytes, global) }.unwrap());
    let shifted = [version.pick(1, 0), 1];
    host.run(&host.a, "fill", x, shifted) // first // second
}

fn a_product_goes_past_its_output(host: &Host, version: Version) -> Outcome {
    let blas = CudaBlas::new(host.a.clone()).unwrap();
    let x = host.zeros(N);
    let y = allocate(&host.a, 31 * size_of::<f32>())?; // first
    product(&blas, x, y, version.pick(10, 9)) // second
}

fn random_numbers_go_past_their_allocation(host: &Host, version: Version) -> Outcome {
    let generator = curand::result::create_generator().unwrap();
    let x = allocate(&host.a, BYTES)? as *mut f32; // first
    host.a.synchronize()?;
    let count = N + version.pick(1, 0);
    // SAFETY: only device memory is written.
    let drawn = unsafe { curand::result::generate::uniform_f32(generator, x, count) }; // second
    drawn.map_err(|_| LIBRARY_FAILED)
}

fn memory_is_freed_twice(host: &Host, version: Version) -> Outcome {
    let x = stale(host, version)?;
    free(&host.a, x) // second
}

fn memory_is_freed_by_an_inner_address(host: &Host, version: Version) -> Outcome {
    let x = allocate(&host.a, BYTES)?; // first
    free(&host.a, x + version.pick(4, 0)) // second
}

fn no_host_function_tells_of_the_end(host: &Host, version: Version) -> Outcome {
    let x = host.zeros(N);
    host.run(&host.a, "fill", x, ALL)?; // first
    version.mend(|| {
        let (sender, signal) = channel();
        call_on_the_host(&host.a, move || sender.send(()).unwrap())?;
        signal.recv().unwrap();
        Ok(())
    })?;
    download(&host.b, x).map(drop) // second
}

fn shared_memory_has_no_opt_in(host: &Host, version: Version) -> Outcome {
    const SHARED: i32 = (48 << 10) + 4;
    let x = host.zeros(N);
    let kernel = host.module.load_function("stage")?; // first
    let opt_in = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    version.mend(|| kernel.set_attribute(opt_in, SHARED))?;
    let mut launch = host.a.launch_builder(&kernel);
    launch.arg(&x).arg(&0).arg(&1);
    // SAFETY: these are the kernel's arguments.
    unsafe { launch.launch(one_block(SHARED as u32)) }.map(drop) // second
}
