//! gputest's own HIP headers.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// What a HIP source gets without asking, as under hiprtc.
pub(in crate::compile) const RUNTIME: &str = "<hip/hip_runtime.h>";

macro_rules! header {
    ($name:literal) => {
        (
            concat!("hip/", $name),
            include_str!(concat!("include/", $name)),
        )
    };
    ($name:literal is $other:literal) => {
        (
            concat!("hip/", $name),
            concat!("#include <hip/", $other, ">\n"),
        )
    };
}

pub(super) const HEADERS: &[(&str, &str)] = &[
    header!("hip_runtime.h"),
    header!("hip_runtime_api.h"),
    header!("hip_common.h"),
    header!("hip_fp16.h"),
    header!("hip_bf16.h"),
    header!("hip_bfloat16.h"),
    header!("hip_complex.h"),
    header!("hip_cooperative_groups.h"),
    header!("hip_vector_types.h" is "hip_runtime.h"),
    header!("device_functions.h" is "hip_runtime.h"),
    header!("math_functions.h" is "hip_runtime.h"),
];

/// Each header's name and text.
pub(in crate::compile) fn headers<'a>() -> impl Iterator<Item = (&'a str, &'a [u8])> {
    HEADERS.iter().map(|&(name, text)| (name, text.as_bytes()))
}

/// Writes the headers under a compile's scratch folder, and gives the folder to search. They go
/// with that folder, so a finding passes over their lines as it does NVIDIA's.
pub(in crate::compile) fn write_headers(scratch: &Path) -> io::Result<PathBuf> {
    let folder = scratch.join("include");
    fs::create_dir_all(folder.join("hip"))?;
    for (name, text) in HEADERS {
        fs::write(folder.join(name), text)?;
    }
    Ok(folder)
}
