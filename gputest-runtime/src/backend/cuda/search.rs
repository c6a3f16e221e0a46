//! Whether this process has a GPU.

use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, result};
use gputest_device::{NoDriver, count_gpus, open_driver};
use libloading::Library;

use crate::base::error::{Error, ErrorKind, Result};

/// What the simulator is taken for, once it stands in for the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StandIn {
    AsTheSimulator,
    /// Only gputest's own tests ask for this, in order to run the CUDA back end with no GPU.
    AsAGpu,
}

static STAND_IN: OnceLock<StandIn> = OnceLock::new();

pub(crate) fn stand_in() -> Option<StandIn> {
    STAND_IN.get().copied()
}

pub(crate) fn set_stand_in(role: StandIn) {
    STAND_IN.get_or_init(|| role);
}

fn broken(cause: &str) -> Error {
    let message =
        format!("the NVIDIA driver is broken: {cause}\nSet GPUTEST_DEVICE=sim to test without it.");
    Error::new(ErrorKind::Device, message)
}

/// NVIDIA's driver unless it is certain to have no GPU, or else why there is none.
///
/// This does not go through cudarc, which would stay bound to whichever driver it had opened.
pub(crate) fn real_driver() -> Result<Result<&'static Library, &'static str>> {
    const NO_GPU: [i32; 2] = [
        CUresult::CUDA_ERROR_NO_DEVICE as i32,
        CUresult::CUDA_ERROR_STUB_LIBRARY as i32,
    ];
    static DRIVER: LazyLock<Result<Library, NoDriver>> = LazyLock::new(open_driver);
    match &*DRIVER {
        Ok(driver) => Ok(match count_gpus(driver) {
            Ok(0) => Err("the NVIDIA driver sees no GPU"),
            Err(status) if NO_GPU.contains(&status) => Err("the NVIDIA driver sees no GPU"),
            _ => Ok(driver),
        }),
        Err(NoDriver::Absent) => Ok(Err("no NVIDIA driver is installed")),
        Err(NoDriver::Broken(cause)) => Err(broken(cause)),
    }
}

/// How many GPUs there are, or why there are none. A driver that is present but broken is an error.
pub(crate) fn count() -> Result<Result<usize, &'static str>> {
    static COUNT: LazyLock<Result<Result<usize, &str>>> = LazyLock::new(|| {
        match stand_in() {
            Some(StandIn::AsAGpu) => return Ok(Ok(1)),
            Some(StandIn::AsTheSimulator) => {
                return Ok(Err("the simulator is this process's CUDA driver"));
            }
            None => {}
        }
        if let Err(why) = real_driver()? {
            return Ok(Err(why));
        }
        match result::init().and_then(|()| result::device::get_count()) {
            Ok(count) => Ok(Ok(count as usize)),
            // cudarc opens `libcuda.so` before `libcuda.so.1`, and cannot be told otherwise.
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
                let message = "there is a GPU, but a stub `libcuda.so` hides its driver. Take the toolkit's \
                               `stubs` folder off LD_LIBRARY_PATH, or set GPUTEST_DEVICE=sim to test without it.";
                Err(Error::new(ErrorKind::Device, message))
            }
            Err(error) => Err(broken(&format!("{:?}", error.0))),
        }
    });
    COUNT.clone()
}
