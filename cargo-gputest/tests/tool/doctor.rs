//! What the doctor says of a machine that has what tests need, and of one that does not.

use crate::tool;

#[test]
fn it_names_the_device_and_the_compilers() {
    let outcome = tool("doctor", &[("GPUTEST_DEVICE", "sim:90")]);
    outcome.assert(
        0,
        &[
            "ok       device   simulator (sm_90)",
            "ok       NVRTC",
            "libnvrtc.so",
            "(CUDA 1",
        ],
    );
}

#[test]
fn it_gives_the_command_that_installs_a_missing_compiler() {
    let outcome = tool("doctor", &[("GPUTEST_CUDA_HOME", "tests")]);
    outcome.assert(
        1,
        &[
            "missing  NVRTC",
            "pip install --no-deps",
            "missing  nvcc",
            "nvidia-cuda-nvcc==",
        ],
    );
}
