//! A launch with attributes: a cluster, or a dependence on the previous kernel.
//!
//! The two functions are bound here because cudarc leaves these parts of them out when it is built for
//! a CUDA older than 11.8. The types are those of `cuda.h`.

use std::ffi::{c_int, c_void};

use cudarc::driver::DriverError;
use cudarc::driver::sys::{CUfunction, CUresult, CUstream};
use gputest_sim::limits::PORTABLE_CLUSTER_BLOCKS;

use super::by_name;
use super::module::DriverFunction;
use crate::backend::interface::CheckedLaunch;

/// `CUDA_ERROR_INVALID_CLUSTER_SIZE`.
pub(super) const INVALID_CLUSTER_SIZE: u32 = 912;

/// No driver that knows an sm_90 card is too old to have the functions.
const TOO_OLD: DriverError = DriverError(CUresult::CUDA_ERROR_NOT_SUPPORTED);

/// Values of `CUlaunchAttributeID`.
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
/// A value of `CUfunction_attribute`.
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;

type SetAttribute = unsafe extern "C" fn(CUfunction, c_int, c_int) -> CUresult;
type LaunchKernel =
    unsafe extern "C" fn(&Config, CUfunction, *mut *mut c_void, *mut *mut c_void) -> CUresult;

/// A `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// A `CUlaunchAttribute`, whose value is a union of 64 bytes.
#[derive(Default)]
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl Attribute {
    fn new(id: u32, words: &[u32]) -> Self {
        let mut attribute = Self {
            id,
            ..Self::default()
        };
        attribute.value[..words.len()].copy_from_slice(words);
        attribute
    }
}

/// Queues the kernel, and opts in to a cluster that is past the portable size.
///
/// # Safety
///
/// `arguments` must point to a value for each of the kernel's parameters, and the stream must be live.
pub(super) unsafe fn enqueue(
    function: DriverFunction,
    launch: &CheckedLaunch,
    stream: CUstream,
    arguments: &mut [*mut c_void],
) -> Result<(), DriverError> {
    let attributes = [
        launch
            .cluster
            .map(|cluster| Attribute::new(CLUSTER_DIMENSION, &cluster)),
        launch
            .cooperative
            .then(|| Attribute::new(COOPERATIVE, &[1])),
        launch
            .dependent
            .then(|| Attribute::new(PROGRAMMATIC_STREAM_SERIALIZATION, &[1])),
    ];
    let attributes: Vec<_> = attributes.into_iter().flatten().collect();
    let config = Config {
        grid: launch.grid,
        block: launch.block,
        shared_bytes: launch.shared_bytes as u32,
        stream,
        attributes: attributes.as_ptr(),
        attribute_count: attributes.len() as u32,
    };
    let cluster_blocks: u32 = launch.cluster.into_iter().flatten().product();
    // SAFETY: each function is given the type that `cuda.h` declares, the kernel's module is loaded,
    // and the caller vouches for the rest.
    unsafe {
        if cluster_blocks > PORTABLE_CLUSTER_BLOCKS {
            let set = by_name::function::<SetAttribute>("cuFuncSetAttribute").ok_or(TOO_OLD)?;
            set(function.0, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1).result()?;
        }
        let launch_kernel = by_name::function::<LaunchKernel>("cuLaunchKernelEx").ok_or(TOO_OLD)?;
        launch_kernel(
            &config,
            function.0,
            arguments.as_mut_ptr(),
            std::ptr::null_mut(),
        )
        .result()
    }
}
