//! Host code with no safety net: two streams, raw addresses, and none of cudarc's own events.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use cudarc::driver::sys::{CUdeviceptr, CUevent_flags};
use cudarc::driver::{CudaModule, CudaStream, DriverError, LaunchConfig, PushKernelArg, result};
use cudarc::nvrtc::Ptx;
use gputest::prelude::*;

/// The threads of a launch, and the integers in most allocations.
pub const N: usize = 32;
pub const BYTES: usize = N * size_of::<i32>();

pub type Outcome<T = ()> = Result<T, DriverError>;

pub struct Host {
    pub a: Arc<CudaStream>,
    pub b: Arc<CudaStream>,
    pub module: Arc<CudaModule>,
}

impl Host {
    pub fn new(gpu: &Gpu) -> Self {
        let a = gpu.stream();
        let ptx = Ptx::from_src(gpu.compile("tests/driver/kernels.cu").ptx());
        Self {
            b: a.fork().unwrap(),
            module: a.context().load_module(ptx).unwrap(),
            a,
        }
    }

    /// Zeros, which every stream may use.
    pub fn zeros(&self, count: usize) -> CUdeviceptr {
        let zeros = self.a.alloc_zeros::<i32>(count).unwrap().leak();
        self.a.synchronize().unwrap();
        zeros
    }

    /// Launches a kernel on the integers at `first`, `first + step` and so on.
    pub fn run(
        &self,
        stream: &CudaStream,
        kernel: &str,
        x: CUdeviceptr,
        [first, step]: [i32; 2],
    ) -> Outcome {
        let kernel = self.module.load_function(kernel)?;
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(&x).arg(&first).arg(&step);
        // SAFETY: every kernel takes these arguments. One that is faulty runs only on the simulator.
        unsafe { launch.launch(one_block(0)) }.map(drop)
    }
}

pub fn one_block(shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (N as u32, 1, 1),
        shared_mem_bytes,
    }
}

/// Makes `later` wait for all that `earlier` has been given.
pub fn order(earlier: &CudaStream, later: &CudaStream) -> Outcome {
    later.wait(&earlier.record_event(Some(CUevent_flags::CU_EVENT_DISABLE_TIMING))?)
}

pub fn download(stream: &CudaStream, x: CUdeviceptr) -> Outcome<[i32; N]> {
    let mut values = [0; N];
    // SAFETY: the copy fills the array, and has ended when it returns, since that is pageable.
    unsafe { result::memcpy_dtoh_async(&mut values, x, stream.cu_stream()) }?;
    Ok(values)
}

pub fn clear(stream: &CudaStream, x: CUdeviceptr, bytes: usize) -> Outcome {
    // SAFETY: only device memory is written.
    unsafe { result::memset_d8_async(x, 0, bytes, stream.cu_stream()) }
}

pub fn copy(stream: &CudaStream, to: CUdeviceptr, from: CUdeviceptr, bytes: usize) -> Outcome {
    // SAFETY: only the driver's memory is written.
    unsafe { result::memcpy_dtod_async(to, from, bytes, stream.cu_stream()) }
}

pub fn allocate(stream: &CudaStream, bytes: usize) -> Outcome<CUdeviceptr> {
    // SAFETY: the stream is live.
    unsafe { result::malloc_async(stream.cu_stream(), bytes) }
}

pub fn free(stream: &CudaStream, x: CUdeviceptr) -> Outcome {
    // SAFETY: no reference points to the memory.
    unsafe { result::free_async(x, stream.cu_stream()) }
}

pub fn call_on_the_host<F: FnOnce() + Send + 'static>(stream: &CudaStream, function: F) -> Outcome {
    extern "C" fn call<F: FnOnce()>(function: *mut c_void) {
        // SAFETY: `call_on_the_host` has given up this box.
        (unsafe { Box::from_raw(function.cast::<F>()) })();
    }
    let function = Box::into_raw(Box::new(function));
    // SAFETY: `call` takes this pointer.
    unsafe { result::stream::launch_host_function(stream.cu_stream(), call::<F>, function.cast()) }
}

/// Holds a stream up until the result is dropped, or for some seconds. NVIDIA's driver may make this
/// test's next call wait for another test's, which waits for the stream.
pub fn hold(stream: &CudaStream) -> Outcome<impl Send + use<>> {
    let (release, released) = channel::<()>();
    call_on_the_host(stream, move || {
        released
            .recv_timeout(Duration::from_secs(10))
            .unwrap_or_default()
    })?;
    Ok(release)
}

/// Asserts that the test has one finding, of this kind and with each of `phrases`.
#[track_caller]
pub fn assert_found(kind: FindingKind, phrases: &[&str]) {
    let findings = gputest::take_findings();
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_eq!(findings[0].kind(), ErrorKind::Fault(kind), "{findings:?}");
    for phrase in phrases {
        assert!(
            findings[0].to_string().contains(phrase),
            "no {phrase:?} in:\n{findings:?}"
        );
    }
}
