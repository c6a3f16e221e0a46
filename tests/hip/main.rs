//! HIP source, under NVRTC and under nvcc.

mod device_language;
mod launchers;
mod refusals;

use gputest::prelude::*;

/// The source, for nvcc or for NVRTC.
fn for_compiler(source: Source, nvcc: bool) -> Source {
    if nvcc { source.with_nvcc() } else { source }
}

/// Asserts the kind of an error, and that its message holds each of `phrases`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(
    result: Result<T, Error>,
    kind: ErrorKind,
    phrases: &[&str],
) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    let message = error.to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?} in:\n{message}");
    }
    message
}
