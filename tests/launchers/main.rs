//! `call_host!`: C++ launchers, with their own grids and their own calls of CUDA.

#[path = "../driver/as_a_gpu.rs"]
mod as_a_gpu;
mod building;
mod calling;
mod faults;
mod refusals;
mod state;

use gputest::prelude::*;

fn ops(gpu: &Gpu) -> Module {
    gpu.compile(Source::file("kernels/launchers/ops.cu").with_nvcc())
}

/// Requires an error of this kind, whose message has each of these passages.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, passages: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for passage in passages {
        assert!(
            error.to_string().contains(passage),
            "no `{passage}` in: {error}"
        );
    }
}
