//! OpenCL C. These tests need clang and libclc, which `make test-opencl` installs.

mod arguments;
mod built_ins;
mod scans;
mod sources;

use gputest::prelude::*;

/// A file, in which `T` is OpenCL C's name for a type.
fn typed<T: Element>(file: &str) -> Source {
    let names = [
        ("i8", "char"),
        ("u8", "uchar"),
        ("i16", "short"),
        ("u16", "ushort"),
        ("i32", "int"),
        ("u32", "uint"),
        ("i64", "long"),
        ("u64", "ulong"),
        ("f16", "half"),
        ("f32", "float"),
        ("f64", "double"),
    ];
    let (_, name) = names.iter().find(|(rust, _)| *rust == T::NAME).unwrap();
    Source::file(file).define("T", name)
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
