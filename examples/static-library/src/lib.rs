//! A project whose build script compiles `kernels/scale.cu`, and which calls the launchers in that file.

use std::ffi::c_int;

/// A `cudaError_t` other than `cudaSuccess`.
#[derive(Debug, PartialEq, Eq)]
pub struct CudaError(pub c_int);

mod launchers {
    use std::ffi::c_int;

    pub type Launcher = unsafe extern "C" fn(*mut f32, f32, c_int) -> c_int;

    unsafe extern "C" {
        pub fn scale(values: *mut f32, factor: f32, n: c_int) -> c_int;
        pub fn scale_whole_blocks(values: *mut f32, factor: f32, n: c_int) -> c_int;
    }
}

/// Multiplies each value by `factor`, on the device.
pub fn scale(values: &mut [f32], factor: f32) -> Result<(), CudaError> {
    call(launchers::scale, values, factor)
}

/// The same, by a launcher whose kernel runs past the end of its device memory.
pub fn scale_whole_blocks(values: &mut [f32], factor: f32) -> Result<(), CudaError> {
    call(launchers::scale_whole_blocks, values, factor)
}

fn call(launcher: launchers::Launcher, values: &mut [f32], factor: f32) -> Result<(), CudaError> {
    let n = values.len().try_into().expect("the length fits an int");
    // SAFETY: on the host, each launcher touches only `n` values.
    match unsafe { launcher(values.as_mut_ptr(), factor, n) } {
        0 => Ok(()),
        status => Err(CudaError(status)),
    }
}
