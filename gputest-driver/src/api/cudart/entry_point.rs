//! The driver's functions by name, for host code that does not link the driver.

use std::ffi::c_char;

use gputest_device::NvidiaLibrary;

use crate::api::device::VERSION;
use crate::api::module::c_string;
use crate::api::{driver, unsupported};
use crate::call::{Out, give, give_if_wanted};
use crate::runtime_call;
use crate::status::{NOT_SUPPORTED, Result, require};

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

/// The versions of functions that came after CUDA 12.0, each with its release, from `cudaTypedefs.h`.
/// Only those are here whose older version is served.
const INTRODUCED: [(&str, u32); 7] = [
    ("cuMemAdvise_v2", 12_020),
    ("cuMemPrefetchAsync_v2", 12_020),
    ("cuCtxCreate_v4", 12_050),
    ("cuStreamGetCtx_v2", 12_050),
    ("cuEventElapsedTime_v2", 12_080),
    ("cuCtxGetDevice_v2", 13_000),
    ("cuCtxSynchronize_v2", 13_000),
];

/// The newest version of a function that a release has.
fn newest(name: &str, release: u32) -> Option<&'static str> {
    let is_a_version = |known: &&str| match known.strip_prefix(name) {
        Some(suffix) => matches!(suffix.as_bytes(), [] | [b'_', b'v', _]),
        None => false,
    };
    let is_released = |known: &&str| {
        !INTRODUCED
            .iter()
            .any(|&(new, since)| new == *known && since > release)
    };
    NvidiaLibrary::CUDA
        .functions()
        .filter(is_a_version)
        .filter(is_released)
        .max()
}

fn look_up(
    name: *const c_char,
    function: Out<usize>,
    release: u32,
    flags: u64,
    outcome: Out<u32>,
) -> Result<()> {
    require(flags <= PER_THREAD_STREAM && release <= VERSION as u32)?;
    // SAFETY: a name is a C string.
    let name = unsafe { c_string(name) }?.to_string_lossy();
    let is_per_thread = runtime_call::is_per_thread();
    let takes_a_stream = [
        "Stream",
        "Async",
        "Launch",
        "Memcpy",
        "Memset",
        "EventRecord",
        "GraphUpload",
    ];
    if (flags == PER_THREAD_STREAM || is_per_thread && flags != LEGACY_STREAM)
        && takes_a_stream.iter().any(|part| name.contains(part))
    {
        unsupported::announce(&format!("{name}_ptsz"));
        return Err(NOT_SUPPORTED);
    }
    // A name is asked for without its version.
    let found = newest(&name, release).filter(|_| !name.contains("_v"));
    let served = driver::functions()
        .into_iter()
        .find(|served| Some(served.0) == found);
    let address = served
        .map(|(_, address)| address)
        .or_else(|| found.map(unsupported::function));
    give(function, || Ok(address.unwrap_or(0)))?;
    // `cudaDriverEntryPointSuccess` or `cudaDriverEntryPointSymbolNotFound`.
    give_if_wanted(outcome, found.is_none().into());
    Ok(())
}

runtime! {
    fn cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz(
        name: *const c_char, function: Out<usize>, flags: u64, outcome: Out<u32>
    ) {
        look_up(name, function, VERSION as u32, flags, outcome)
    }

    fn cudaGetDriverEntryPointByVersion | cudaGetDriverEntryPointByVersion_ptsz(
        name: *const c_char, function: Out<usize>, release: u32, flags: u64, outcome: Out<u32>
    ) {
        look_up(name, function, release, flags, outcome)
    }
}

pub(super) mod cuda_12 {
    use std::ffi::c_char;

    use super::look_up;
    use crate::api::cudart::device::cuda_12::VERSION;
    use crate::call::Out;

    runtime! {
        fn cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz(
            name: *const c_char, function: Out<usize>, flags: u64, outcome: Out<u32>
        ) {
            look_up(name, function, VERSION as u32, flags, outcome)
        }
    }
}
