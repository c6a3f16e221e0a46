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

#[test]
fn it_gives_the_command_that_installs_clang_or_libclc_and_passes_without_them() {
    let prefix = tempfile::tempdir().unwrap();
    let bin = prefix.path().join("bin");
    std::fs::create_dir(&bin).unwrap();
    let lacks = |what| {
        let command = "apt-get install clang-19 libclc-19";
        tool("doctor", &[("PATH", bin.to_str().unwrap())])
            .assert(0, &["missing  clang", what, command]);
    };
    lacks("`clang-19` is not on PATH");
    std::fs::write(bin.join("clang-19"), "").unwrap();
    lacks("libclc's `nvptx64--nvidiacl.bc` is not in");
}
