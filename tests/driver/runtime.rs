//! Findings in C++ that uses CUDA's runtime, and what differs in the runtime of CUDA 12.

use std::process::Command;

use gputest::Gpu;
use libloading::Library;

use crate::child::{assert_prints, own_tests};
use crate::shared_object;

/// The function of `runtime_faults.cu` that the child calls, and then a flag of nvcc's if it has one.
const CASE: &str = "RUNTIME_CASE";
const IS_WRONG: &str = "RUNTIME_CASE_IS_WRONG";

#[test]
#[ignore = "the other tests run it"]
fn child() {
    let case = std::env::var(CASE).unwrap();
    let words: Vec<_> = case.split(' ').collect();
    let library = shared_object::open("tests/driver/runtime_faults.cu", &words[1..]);
    // SAFETY: each function of that file has this type.
    let function = unsafe { library.get::<extern "C" fn(bool) -> i32>(words[0]) }.unwrap();
    println!("status {}", function(std::env::var_os(IS_WRONG).is_some()));
}

fn run(case: &str) -> Command {
    let mut command = own_tests("runtime::child");
    command.args(["--ignored", "--nocapture"]);
    command.env("GPUTEST_DEVICE", "sim").env(CASE, case);
    command
}

#[track_caller]
fn assert_only_the_wrong_call_prints(case: &str, phrases: &[&str]) {
    assert_prints(&mut run(case), &["status 0\n"]);
    assert_prints(run(case).env(IS_WRONG, "1"), phrases);
}

#[test]
fn a_kernels_finding_is_the_last_error_and_names_the_launch() {
    assert_only_the_wrong_call_prints(
        "overrun",
        &[
            "status 700",
            "the allocation of 16 bytes from tests/driver/runtime_faults.cu:7",
            "launch of kernel `fill`, on the default stream\n    at tests/driver/runtime_faults.cu:8",
        ],
    );
}

#[test]
fn a_race_between_streams_names_the_runtimes_function() {
    assert_only_the_wrong_call_prints(
        "two_streams",
        &[
            "written by cudaMemsetAsync, on the default stream\n    at tests/driver/runtime_faults.cu:18",
            "written by kernel `fill`, on stream 1\n    at tests/driver/runtime_faults.cu:17",
        ],
    );
}

#[test]
fn the_per_thread_default_stream_waits_for_no_other() {
    assert_prints(
        &mut run("two_streams --default-stream=per-thread"),
        &[
            "race in host code",
            "by cudaMemsetAsync, on its thread's default stream",
        ],
    );
}

#[test]
fn a_missing_opt_in_names_the_runtimes_attribute() {
    assert_only_the_wrong_call_prints(
        "large_shared_memory",
        &["status 1\n", "cudaFuncAttributeMaxDynamicSharedMemorySize"],
    );
}

#[test]
fn a_function_that_is_not_served_says_so_and_leaves_an_error() {
    assert_prints(
        &mut run("texture"),
        &["status 801", "does not support `cudaDestroyTextureObject`"],
    );
}

#[test]
#[ignore = "the next test runs it"]
fn cuda_12_child() {
    // The places of `major` and of `sharedMemPerBlockOptin` in CUDA 12.8's `cudaDeviceProp`.
    const MAJOR: usize = 360 / 4;
    const OPT_IN: usize = 696 / 4;
    let mut properties = [-1; 1032 / 4 + 1];
    let mut managed = 0;
    // SAFETY: the library is the simulator's, and the types are those of that release's headers.
    unsafe {
        let runtime = Library::new("libcudart.so.12").unwrap();
        let describe =
            runtime.get::<extern "C" fn(*mut i32, i32) -> i32>("cudaGetDeviceProperties_v2");
        assert_eq!(describe.unwrap()(properties.as_mut_ptr(), 0), 0);
        let allocate =
            runtime.get::<extern "C" fn(&mut u64, usize, u32) -> i32>("cudaMallocManaged");
        assert_eq!(allocate.unwrap()(&mut managed, 16, 1), 0);
        let prefetch =
            runtime.get::<extern "C" fn(u64, usize, i32, usize) -> i32>("cudaMemPrefetchAsync");
        let prefetch = prefetch.unwrap();
        assert_eq!(
            [-1, 0, 1].map(|device| prefetch(managed, 16, device, 0)),
            [0, 0, 101]
        );
    }
    assert_eq!(properties[MAJOR] as u32, Gpu::new().sm() / 10);
    assert_eq!(properties[OPT_IN], 163 << 10);
    assert_eq!(properties[properties.len() - 2..], [0, -1]);
}

#[test]
fn cuda_12_has_its_own_structures_and_signatures() {
    let mut command = own_tests("runtime::cuda_12_child");
    command.arg("--ignored").env("GPUTEST_DEVICE", "sim");
    assert_prints(&mut command, &["1 passed"]);
}
