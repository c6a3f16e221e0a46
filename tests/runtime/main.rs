//! Compiling, uploading and launching, and what bad input does to each.

mod ageing;
mod arguments;
#[path = "../driver/as_a_gpu.rs"]
mod as_a_gpu;
mod assembler;
mod assertion;
mod availability;
mod buffers;
mod cache;
mod child;
mod clusters;
mod compiling;
#[cfg(feature = "cudarc-019")]
mod cudarc_interop;
mod environment;
#[cfg(target_os = "linux")]
mod fake_driver;
mod isolation;
mod launching;
mod limits;
mod refusals;
#[path = "../checks/rejection.rs"]
mod rejection;
mod separation;
mod source_files;
mod staleness;
mod targets;
mod tensor_maps;
#[cfg(target_os = "linux")]
mod toolkits;
mod unlinked;
mod variables;

use gputest::prelude::*;

use self::assertion::assert_refused;

#[gpu_typed_test(f16, bf16, f32, n = [1, 31, 65_537])]
fn scale<T: Element>(gpu: &Gpu, n: usize) {
    let x: Vec<T> = gpu.rng().uniform(n, -10.0..10.0);
    let want: Vec<f64> = x.iter().map(|v| 2.5 * v.to_f64()).collect();

    let kernels = gpu.compile("kernels/scale.cu");
    let (x, mut y) = (gpu.upload(&x), gpu.output::<T>(n));
    launch!(kernels, scale<T><<<n.div_ceil(256), 256>>>(2.5f32, &x, &mut y, n as i32));

    unit_check!(y, want);
}

/// The source, for nvcc or for NVRTC.
fn for_compiler(source: Source, nvcc: bool) -> Source {
    if nvcc { source.with_nvcc() } else { source }
}

/// What the kernel `answer(int*)` writes.
#[track_caller]
fn answer(gpu: &Gpu, source: impl Into<Source>) -> i32 {
    let mut out = gpu.output::<i32>(1);
    launch!(gpu.compile(source), answer<<<1, 1>>>(&mut out));
    out.to_vec()[0]
}
