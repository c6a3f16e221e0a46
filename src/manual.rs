//! Makes every Rust sample in the README and the manual a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    guide: "docs/guide.md",
    declaring: "docs/declaring.md",
    sweeps: "docs/sweeps.md",
    arrays: "docs/arrays.md",
    kernels: "docs/kernels.md",
    hip_and_opencl: "docs/hip-and-opencl.md",
    targets: "docs/targets.md",
    tensor_maps: "docs/tensor-maps.md",
    checks: "docs/checks.md",
    failures: "docs/failures.md",
    tables: "docs/tables.md",
    references: "docs/references.md",
    host_code: "docs/host-code.md",
    launchers: "docs/launchers.md",
    cuda_libraries: "docs/cuda-libraries.md",
    cudarc: "docs/cudarc.md",
    simulator: "docs/simulator.md",
    findings: "docs/findings.md",
}
