//! Compiling, uploading and launching, and what bad input does to each.

mod arguments;
#[path = "../driver/as_a_gpu.rs"]
mod as_a_gpu;
mod assembler;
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
use gputest::{Error, ErrorKind};

#[gpu_typed_test(f16, bf16, f32, n = [1, 31, 65_537])]
fn scale<T: Element>(gpu: &Gpu, n: usize) {
    let x: Vec<T> = gpu.rng().uniform(n, -10.0..10.0);
    let want: Vec<f64> = x.iter().map(|v| 2.5 * v.to_f64()).collect();

    let kernels = gpu.compile("kernels/scale.cu");
    let (x, mut y) = (gpu.upload(&x), gpu.output::<T>(n));
    launch!(kernels, scale<T><<<n.div_ceil(256), 256>>>(2.5f32, &x, &mut y, n as i32));

    unit_check!(y, want);
}

/// Asserts the kind of an error, and that its message holds each of `phrases`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(
            error.to_string().contains(phrase),
            "no {phrase:?} in:\n{error}"
        );
    }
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
