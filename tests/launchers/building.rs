//! The shared object: its sources, its options, its cache and its compilers.

use std::fs;
use std::path::Path;
use std::process::Command;

use gputest::prelude::*;

#[gpu_test]
fn a_source_as_users_save_it_is_built_with_its_options_and_again_when_it_changes(gpu: &Gpu) {
    let folder = tempfile::Builder::new()
        .prefix("my öps, ")
        .tempdir()
        .unwrap();
    let headers = folder.path().join("the headers");
    fs::create_dir(&headers).unwrap();
    let file = folder.path().join("é.cu");
    let text = "\u{feff}#include <value.h>\r\n\
        __global__ void put(int* y) { *y = value * T; }\r\n\
        void run(int* y) { put<<<1, 1>>>(y); }\r\n";
    fs::write(&file, text).unwrap();
    for value in [2, 3] {
        fs::write(
            headers.join("value.h"),
            format!("constexpr int value = {value};"),
        )
        .unwrap();
        let source = Source::file(&file)
            .with_nvcc()
            .include_dir(&headers)
            .define("T", 10);
        let options = ["-arch=sm_75", "-std=c++14", "-rdc=true", "-O2", "-lcuda"];
        let ops = gpu.compile(options.into_iter().fold(source, Source::option));
        let mut y = gpu.output::<i32>(1);
        call_host!(ops, run(&mut y));
        unit_check!(y, [10 * value]);
    }
}

#[gpu_test(arch = sm_90a)]
fn hip_is_built_too_and_for_the_tests_architecture(gpu: &Gpu) {
    let source = Source::hip(
        "__global__ void put(int* y) {
         #ifdef __CUDA_ARCH_FEAT_SM90_ALL
             *y = __CUDA_ARCH__;
         #endif
         }
         hipError_t run(int* y, hipStream_t stream) {
             hipLaunchKernelGGL(put, 1, 1, 0, stream, y);
             return hipGetLastError();
         }",
    );
    let mut y = gpu.output::<i32>(1);
    call_host!(gpu.compile(source.with_nvcc()), run(&mut y, Null));
    unit_check!(y, [900]);
}

#[test]
#[ignore = "runs in a process that another test starts"]
fn child() {
    let ops = Gpu::simulator().compile(Source::inline("int one() { return 1; }").with_nvcc());
    assert_eq!(call_host!(ops, one() -> i32), 1);
}

/// Runs `child` from a copy of this program in `target`, which has its cache, and gives what it prints if it fails.
fn run_child(target: &Path, path: Option<&str>) -> Result<(), String> {
    let output = Command::new(target.join("tests"))
        .args(["--exact", "building::child", "--ignored"])
        .env("CARGO_TARGET_DIR", target)
        .envs(path.map(|path| ("PATH", path)))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if printed.contains("1 passed") {
        Ok(())
    } else {
        Err(printed)
    }
}

#[test]
fn processes_share_a_build_and_need_gxx_only_until_it_is_cached() {
    let target = tempfile::tempdir().unwrap();
    // A file that this process has open for writing while another thread forks cannot be run.
    let mut copy = Command::new("cp");
    copy.arg(std::env::current_exe().unwrap())
        .arg(target.path().join("tests"));
    assert!(copy.status().unwrap().success());
    let failure = run_child(target.path(), Some("")).unwrap_err();
    assert!(failure.contains("sudo apt-get install g++"), "{failure}");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| run_child(target.path(), None).unwrap());
        }
    });
    run_child(target.path(), Some("")).unwrap();
}

#[gpu_test]
fn a_missing_header_of_cublas_gives_its_wheel(gpu: &Gpu) {
    let source = Source::inline("#include <cublas_of_no_toolkit.h>").with_nvcc();
    crate::assert_fails(
        gpu.try_compile(source),
        ErrorKind::Compile,
        &["wheel `nvidia-cublas`"],
    );
}

#[gpu_test]
fn no_style_of_host_code_keeps_a_function_from_being_called(gpu: &Gpu) {
    let ops = gpu.compile(Source::file("kernels/launchers/awkward.cu").with_nvcc());
    assert_eq!(call_host!(ops, size_of_float(Null) -> i32), 4);
    assert_eq!(call_host!(ops, norm(Null) -> f32), 1.0);
    assert_eq!(call_host!(ops, trailing(1) -> u32), 3);
    assert_eq!(call_host!(ops, v2::from_bits(5) -> i32), 5);
    assert_eq!(call_host!(ops, both(1) -> i32), 2);
    assert_eq!(call_host!(ops, pick<i16>(0i16) -> i32), 2);
    assert_eq!(call_host!(ops, variadic<i32, f32>(0, 0f32) -> i32), 2);
}
