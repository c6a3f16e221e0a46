//! Decides whether the simulator becomes the driver, and makes it so.

use std::sync::OnceLock;

use gputest_device::{NvidiaLibrary, first_gpu_sm, is_stand_in};
use gputest_driver::libraries;
use libloading::Library;

use super::settings::{self, Simulation};
use super::{caller, real_runtime};
use crate::backend::cuda::{self, StandIn};
use crate::base::env::{self, DeviceChoice};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::host_findings::{self, FAILURE};
use crate::base::progress::announce;
use crate::base::test_state::TestOptions;
use crate::compile::{self, nvrtc_for_host_code};
use crate::gpu::{probe, selection};

/// Starts a sentence, as the errors of [`serve`] all do.
const HAS_A_REAL_DRIVER: &str = "NVIDIA's own CUDA driver is already loaded in this process";

/// Makes the simulator the driver where `GPUTEST_DEVICE` would choose it. If that cannot be, it says
/// why and ends the process, since the tests would otherwise pass unchecked.
///
/// # Safety
///
/// The process must have only one thread, as it has before `main`.
pub unsafe fn simulate_cuda(simulation: &Simulation) {
    let served = || {
        if cuda::stand_in().is_none() && !chooses_the_simulator(simulation.min_sm)? {
            return Ok(());
        }
        selection::simulated_arch(simulation.min_sm, env::DEFAULT_ARCH)?;
        if links_a_real_driver() {
            let message = format!(
                "{HAS_A_REAL_DRIVER}, because the program links it. Turn on gputest's feature `linked-cuda`"
            );
            return Err(Error::new(ErrorKind::Device, message));
        }
        real_runtime::warn_if_linked();
        serve(StandIn::AsTheSimulator)?;
        settings::add(simulation);
        // SAFETY: the caller vouches for that.
        unsafe { env::suggest_cuda_path(compile::toolkit_home) };
        Ok(())
    };
    if let Err(error) = served() {
        announce(&format!(
            "`simulate_cuda!` cannot make the simulator the driver: {error}"
        ));
        std::process::exit(FAILURE);
    }
}

fn chooses_the_simulator(min_sm: Option<u32>) -> Result<bool> {
    Ok(match env::settings()?.device {
        DeviceChoice::Sim(_) => true,
        DeviceChoice::Gpu(_) => false,
        DeviceChoice::Auto => match cuda::real_driver()? {
            Ok(driver) => first_gpu_sm(driver)
                .zip(min_sm)
                .is_some_and(|(sm, needed)| sm < needed),
            Err(_) => true,
        },
    })
}

/// Whether the loader has given the program a `cuInit` of its own accord.
fn links_a_real_driver() -> bool {
    // SAFETY: the symbol is only looked for.
    #[cfg(unix)]
    return unsafe { libloading::os::unix::Library::this().get::<*const ()>("cuInit") }.is_ok();
    #[cfg(not(unix))]
    false
}

/// Makes the simulator the driver, unless the process's tests run on a GPU. The error starts a
/// sentence.
pub(crate) fn serve_for_a_stream() -> Result<()> {
    if cuda::stand_in() != Some(StandIn::AsTheSimulator)
        && !selection::uses_simulator(&TestOptions::default())?
    {
        return Err(Error::new(
            ErrorKind::Device,
            "cudarc is bound to a GPU's driver in this process",
        ));
    }
    serve(StandIn::AsTheSimulator)
}

/// Makes the simulator the driver, and has gputest take that for a GPU.
///
/// # Panics
///
/// If the process has another driver.
pub fn serve_as_a_gpu() {
    serve(StandIn::AsAGpu).expect("the process has no driver yet");
}

fn serve(role: StandIn) -> Result<()> {
    static SERVED: OnceLock<Result<()>> = OnceLock::new();
    let serve = || {
        let failed = |cause| {
            let message = format!("The simulator cannot be loaded as a library: {cause}");
            Error::new(ErrorKind::Device, message)
        };
        gputest_driver::set_caller(caller::of_thread);
        probe::install();
        gputest_driver::at_exit(host_findings::fail_if_any_is_left);
        libraries::serve_driver().map_err(failed)?;
        if !is_the_driver() {
            return Err(Error::new(ErrorKind::Device, HAS_A_REAL_DRIVER));
        }
        libraries::serve_runtime().map_err(failed)?;
        libraries::serve_math_libraries().map_err(failed)?;
        libraries::serve(NvidiaLibrary::NVRTC, &nvrtc_for_host_code::functions())
            .map_err(failed)?;
        cuda::set_stand_in(role);
        Ok(())
    };
    SERVED.get_or_init(serve).clone()
}

/// Whether bindings get the stand-in: any that opens the driver from now on, and cudarc, which may
/// have done so already or be linked to it.
fn is_the_driver() -> bool {
    // SAFETY: a library of this name is loaded, so opening it runs nothing.
    let is_opened = unsafe { Library::new("libcuda.so") }.is_ok_and(|driver| is_stand_in(&driver));
    // SAFETY: the version outlives the call.
    let ask_for_the_version =
        || unsafe { cudarc::driver::sys::cuDriverGetVersion(&mut 0) }.result();
    is_opened && ask_for_the_version().is_ok() && libraries::was_asked_for_its_version()
}
