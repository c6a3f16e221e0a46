//! Libraries that nvcc has built by itself, whose PTX cuobjdump reads. They are shared objects here, so
//! that a test can make them. `examples/static-library` has one that Cargo links.

use std::ffi::c_int;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputest::prelude::*;
use gputest::{ErrorKind, FindingKind};
use libloading::Library;

use crate::child::{assert_prints, own_tests};
use crate::shared_object::runtime_beside;

const PTX: &str = "-gencode=arch=compute_80,code=compute_80";
const MACHINE_CODE: &str = "-gencode=arch=compute_80,code=sm_80";
const NO_KERNEL_IMAGE: c_int = 209;

/// `run` gives each of 4 values to `change`, with as many threads as it is told.
const LAUNCHER: &str = r#"
static __global__ void apply(int* x) {
    x[threadIdx.x] = change(x[threadIdx.x]);
}
extern "C" cudaError_t run(int* values, int threads) {
    int* x;
    cudaMalloc(&x, 16);
    cudaMemcpy(x, values, 16, cudaMemcpyHostToDevice);
    apply<<<1, threads>>>(x);
    cudaMemcpy(values, x, 16, cudaMemcpyDeviceToHost);
    cudaFree(x);
    return cudaGetLastError();
}"#;
const TWICE: &str = "__device__ int change(int x) { return 2 * x; }";

/// Builds `prelude` with the launcher, and any `others` as files of their own.
fn build(name: &str, prelude: &str, others: &[&str], flags: &[&str]) -> PathBuf {
    let folder = libraries_folder().join(format!("{name} é"));
    fs::create_dir_all(&folder).unwrap();
    let nvcc = gputest_runtime::tool_support::nvcc().unwrap();
    let mut command = Command::new(nvcc);
    command.current_dir(&folder).args(flags);
    command.args([
        "-shared",
        "-Xcompiler=-fPIC",
        "-cudart=shared",
        "-o",
        "library.so",
    ]);
    let main = format!("{prelude}{LAUNCHER}");
    for (index, text) in [&*main].iter().chain(others).enumerate() {
        let file = format!("file{index}.cu");
        fs::write(folder.join(&file), text).unwrap();
        command.arg(file);
    }
    let runtime = runtime_beside(nvcc);
    // The wheel has no file of the name that the linker wants.
    fs::copy(&runtime, folder.join("libcudart.so")).unwrap();
    command.args(["-L.", "-L"]).arg(runtime.parent().unwrap());
    assert!(command.status().unwrap().success());
    folder.join("library.so")
}

/// The same paths in each run, so that each has one entry in the cache.
fn libraries_folder() -> PathBuf {
    let program = std::env::current_exe().unwrap();
    program.with_file_name("built libraries")
}

fn run(library: &Path, threads: c_int) -> Result<[c_int; 4], c_int> {
    let mut values = [1, 2, 3, 4];
    // SAFETY: the library is `LAUNCHER`, whose `run` takes 4 values.
    let status = unsafe {
        let library = Library::new(library).unwrap();
        let run = library.get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>("run");
        run.unwrap()(values.as_mut_ptr(), threads)
    };
    if status == 0 { Ok(values) } else { Err(status) }
}

/// The report of the test's one finding.
#[track_caller]
fn claim(kind: ErrorKind) -> String {
    let findings = gputest::take_findings();
    assert_eq!(findings.len(), 1);
    assert_eq!(findings[0].kind(), kind, "{}", findings[0]);
    findings[0].to_string()
}

fn report_of_overrun(library: &Path) -> String {
    assert!(run(library, 5).is_err());
    claim(ErrorKind::Fault(FindingKind::OutOfBounds))
}

#[gpu_test(simulate(sm_80))]
fn a_finding_names_the_line_of_the_source() {
    let newer = "-gencode=arch=compute_90,code=compute_90";
    let library = build(
        "lines",
        TWICE,
        &[],
        &[MACHINE_CODE, PTX, newer, "-lineinfo"],
    );
    assert_eq!(run(&library, 4), Ok([2, 4, 6, 8]));
    let report = report_of_overrun(&library);
    assert!(
        report.contains("lines é/file0.cu:3\n      | x[threadIdx.x] ="),
        "{report}"
    );
    assert!(!report.contains("-lineinfo"), "{report}");
}

#[gpu_test(simulate(sm_80))]
fn a_finding_with_no_line_gives_the_flag_for_lines() {
    let report = report_of_overrun(&build("no lines", TWICE, &[], &[PTX]));
    assert!(
        report.contains("at PTX line") && report.contains("-lineinfo"),
        "{report}"
    );
}

#[gpu_test(simulate(sm_80))]
fn a_library_with_no_ptx_gives_the_flag_for_ptx() {
    let library = build("no ptx", TWICE, &[], &[MACHINE_CODE]);
    assert_eq!(run(&library, 4), Err(NO_KERNEL_IMAGE));
    let report = claim(ErrorKind::Unsupported);
    assert!(report.contains(PTX), "{report}");
}

#[gpu_test(simulate(sm_80))]
fn the_ptx_of_another_file_does_not_hide_that_one_has_none() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("other.cu"), "__global__ void other() {}").unwrap();
    let mut nvcc = Command::new(gputest_runtime::tool_support::nvcc().unwrap());
    nvcc.args([PTX, "-Xcompiler=-fPIC", "-c", "other.cu"]);
    assert!(nvcc.current_dir(&folder).status().unwrap().success());
    let object = folder.path().join("other.o");
    let library = build(
        "mixed",
        TWICE,
        &[],
        &[MACHINE_CODE, object.to_str().unwrap()],
    );
    assert_eq!(run(&library, 4), Err(NO_KERNEL_IMAGE));
    let report = claim(ErrorKind::Unsupported);
    assert!(report.contains(PTX), "{report}");
}

#[gpu_test(simulate(sm_80), flag = ["-G", "-lineinfo"])]
fn relocatable_files_call_each_other(flag: &str) {
    // Each file has its own `step`, and both have `add`.
    let add = "template <class T> __noinline__ __device__ T add(T a, T b) { return a + b; }";
    let user = format!(
        "{add} extern __device__ int table[4]; __device__ int look_up(int); \
         static __noinline__ __device__ int step() {{ return 100; }} \
         __device__ int change(int x) {{ return add(look_up(x), step()) + table[0]; }}"
    );
    let owner = format!(
        "{add} __device__ int table[4] = {{1000, 2000, 3000, 4000}};
         static __noinline__ __device__ int step() {{ return 10; }}
         __device__ int look_up(int x) {{ return add(table[x - 1], step()); }}"
    );
    let library = build(flag, &user, &[&owner], &["-arch=sm_80", "-rdc=true", flag]);
    assert_eq!(run(&library, 4), Ok([2110, 3110, 4110, 5110]));

    let owner = owner.replace("x - 1", "x");
    let library = build(
        &format!("{flag} overrun"),
        &user,
        &[&owner],
        &["-arch=sm_80", "-rdc=true", flag],
    );
    assert!(run(&library, 4).is_err());
    let report = claim(ErrorKind::Fault(FindingKind::OutOfBounds));
    assert!(report.contains("file1.cu:3"), "{report}");
}

#[test]
#[ignore = "the tests below run it, with the library that they have built"]
fn print_what_the_library_gives() {
    let library = std::env::var_os("LIBRARY").unwrap();
    println!("it gives {:?}", run(library.as_ref(), 4));
}

fn in_a_process(library: &Path) -> Command {
    let mut command = own_tests("print_what_the_library_gives");
    command.args(["--ignored", "--nocapture"]);
    command.env("LIBRARY", library).env("GPUTEST_DEVICE", "sim");
    command
}

#[test]
fn a_library_that_is_built_again_is_read_again() {
    for (factor, values) in [("2", "Ok([2, 4, 6, 8])"), ("3", "Ok([3, 6, 9, 12])")] {
        let library = build("again", &TWICE.replace('2', factor), &[], &[PTX]);
        assert_prints(&mut in_a_process(&library), &[values]);
    }
}

#[test]
fn with_no_cuobjdump_the_failure_gives_the_install_command() {
    let empty = tempfile::tempdir().unwrap();
    let pinned = fs::read_to_string("cuda-requirements.txt").unwrap();
    let mut phrases: Vec<_> = pinned
        .lines()
        .filter(|line| line.contains("cuobjdump=="))
        .collect();
    assert_eq!(phrases.len(), 1);
    phrases.extend(["cuobjdump is not in", "pip install", "Err(209)"]);
    let library = build("no cuobjdump", TWICE, &[], &[PTX]);
    assert_prints(
        in_a_process(&library).env("GPUTEST_CUDA_HOME", empty.path()),
        &phrases,
    );
}
