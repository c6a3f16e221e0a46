//! Installations of CUDA that are not as they should be.

use std::fs;

use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};
use crate::fake_driver::build_driver;

#[gpu_test]
#[ignore = "the tests below run it"]
fn with_tensor_cores(gpu: &Gpu) {
    assert!(
        gpu.compile(Source::inline("#include <mma.h>"))
            .ptx()
            .contains(".target")
    );
}

#[test]
fn a_complete_toolkit_is_preferred_to_an_environment_with_a_few_wheels() {
    let environment = tempfile::tempdir().unwrap();
    let wheels = environment
        .path()
        .join("lib/python3.12/site-packages/nvidia/cu13");
    for file in ["lib/libnvrtc.so.13", "include/cuda_fp8.h", "include/mma.h"] {
        fs::create_dir_all(wheels.join(file).parent().unwrap()).unwrap();
        fs::write(wheels.join(file), "").unwrap();
    }
    let mut tests = own_tests("toolkits::with_tensor_cores");
    tests.arg("--ignored").env("CUDA_HOME", environment.path());
    assert_prints(&mut tests, &["1 passed"]);
}

#[gpu_test]
fn a_missing_header_of_the_toolkit_names_its_wheel(gpu: &Gpu) {
    let error = gpu
        .try_compile(Source::inline("#include \"crt/absent.h\""))
        .unwrap_err();
    assert!(
        error.to_string().contains("`nvidia-cuda-crt==13"),
        "{error}"
    );
}

#[test]
fn a_stub_that_hides_a_working_driver_is_an_error_and_not_a_fall_back() {
    const STUB_LIBRARY: i32 = 34;
    let folder = tempfile::tempdir().unwrap();
    let mut tests = own_tests("scale::f32::n_31");
    tests
        .env("LD_LIBRARY_PATH", folder.path())
        .env("GPUTEST_DEVICE", "auto");
    build_driver(folder.path(), "libcuda.so", STUB_LIBRARY);
    build_driver(folder.path(), "libcuda.so.1", 0);
    assert_prints(&mut tests, &["1 failed", "a stub `libcuda.so` hides"]);
    build_driver(folder.path(), "libcuda.so.1", STUB_LIBRARY);
    assert_prints(&mut tests, &["1 passed", "running on the simulator"]);
}
