//! What `cargo-gputest` needs of the runtime. It may change in any release.

use std::path::Path;

use crate::base::env::{self, DeviceChoice};
pub use crate::base::env::{MUTANT, RECORDING};
use crate::base::error::{Error, Result};
use crate::compile::{self, Source};
use crate::gpu::Gpu;
use crate::{backend, gpu};

/// The value of `GPUTEST_DEVICE` that chooses the simulator, as the card that it names now if it does.
pub fn simulator_choice() -> Result<String, Error> {
    Ok(DeviceChoice::Sim(env::settings()?.device.simulated_arch()).to_string())
}

/// The device that a test would use, and why that is no GPU if it is not.
pub fn device() -> Result<String, Error> {
    let device = Gpu::on(gpu::selection::open_unannounced)?;
    Ok(match env::settings()?.device {
        DeviceChoice::Sim(_) => format!("{device}, which GPUTEST_DEVICE asks for"),
        _ => match backend::cuda::count()? {
            Ok(_) => device.to_string(),
            Err(why) => format!("{device}, since {why}"),
        },
    })
}

/// The nvcc that tests use.
pub fn nvcc() -> Result<&'static Path, Error> {
    compile::nvcc_path()
}

/// One thing that tests may need, and how trying it went.
pub struct Examined {
    /// What it is.
    pub name: &'static str,
    /// Which tests need it, unless nearly all do.
    pub only_for: Option<&'static str>,
    /// Where it is, or what is wrong and how to mend that.
    pub outcome: Result<String, Error>,
}

/// Compiles a kernel with each compiler and each package of headers, and loads it on the device.
#[must_use]
pub fn examine_compilers() -> [Examined; 4] {
    const KERNEL: &str = "#include <cuda_fp16.h>\n__global__ void twice(__half* x) { *x += *x; }";
    const OPENCL: &str =
        "kernel void sum(global float* x) { *x = sub_group_reduce_add(sqrt(*x)); }";
    let load = |source: Source| {
        let gpu = Gpu::on(gpu::selection::open_unannounced).or_else(|_| Gpu::try_simulator())?;
        gpu.try_compile(source)
    };
    let works = |source: Source, path: &Path| {
        let module = load(source)?;
        let release = module
            .ptx()
            .split("release ")
            .nth(1)
            .and_then(|rest| rest.split(',').next());
        Ok(format!(
            "{} (CUDA {})",
            path.display(),
            release.unwrap_or("of no known release")
        ))
    };
    let with_nvrtc = |text: &str| works(Source::inline(text), compile::nvrtc_path()?);
    let headers = "#include <cuda/std/limits>\n#include <cuda_fp8.h>\n#include <mma.h>\n";
    [
        Examined {
            name: "NVRTC",
            only_for: None,
            outcome: with_nvrtc(KERNEL),
        },
        Examined {
            name: "headers",
            only_for: Some("kernels that use fp8, `mma.h`, libcu++ or CUB"),
            outcome: with_nvrtc(headers).map(|_| "fp8, `mma.h` and libcu++ compile".to_owned()),
        },
        Examined {
            name: "nvcc",
            only_for: Some("files with host code in them"),
            outcome: compile::nvcc_path()
                .and_then(|nvcc| works(Source::inline(KERNEL).with_nvcc(), nvcc)),
        },
        Examined {
            name: "clang",
            only_for: Some("kernels in OpenCL C"),
            outcome: compile::opencl_compiler().and_then(|found| {
                load(Source::opencl(OPENCL))?;
                Ok(format!(
                    "{}, with {}",
                    found.clang.display(),
                    found.libclc.display()
                ))
            }),
        },
    ]
}
