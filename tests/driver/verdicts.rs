//! What a finding does to its test and to the process, whatever the host code does with the error.

use std::process::Command;

use crate::child::{assert_prints, own_tests};
use crate::fake_driver::build_driver;

/// Tests of unchanged cudarc code, which the tests below run in processes of their own.
mod crowd {
    use std::sync::{Arc, Barrier, OnceLock};

    use cudarc::driver::{CudaContext, CudaStream, DriverError, LaunchConfig, PushKernelArg};
    use gputest::prelude::*;

    const KERNEL: &str = r#"
        #include <cuda_fp16.h>
        extern "C" __global__ void reverse(__half* x) {
            x[threadIdx.x] = x[63 - threadIdx.x];
        }"#;

    fn stream() -> Arc<CudaStream> {
        CudaContext::new(0).unwrap().default_stream()
    }

    /// It races with over 32 threads.
    fn reverse(stream: &Arc<CudaStream>, threads: u32) -> Result<(), DriverError> {
        let ptx = cudarc::nvrtc::compile_ptx(KERNEL).unwrap();
        let kernel = stream
            .context()
            .load_module(ptx)?
            .load_function("reverse")?;
        let mut x = stream.clone_htod(&(0..64).collect::<Vec<u16>>())?;
        let config = LaunchConfig {
            block_dim: (threads, 1, 1),
            ..LaunchConfig::for_num_elems(1)
        };
        // SAFETY: the kernel takes one pointer.
        unsafe { stream.launch_builder(&kernel).arg(&mut x).launch(config) }.map(drop)
    }

    #[test]
    #[ignore]
    fn right() {
        reverse(&stream(), 32).unwrap();
    }

    #[test]
    #[ignore]
    fn drops_the_error() {
        let _ = reverse(&stream(), 64);
    }

    #[test]
    #[ignore]
    fn drops_it_on_a_worker() {
        let worker = std::thread::Builder::new().name("worker".to_owned());
        let _ = worker.spawn(|| reverse(&stream(), 64)).unwrap().join();
    }

    #[test]
    #[ignore]
    fn claims_it() {
        reverse(&stream(), 64).unwrap_err();
        let worker = std::thread::spawn(|| {
            reverse(&stream(), 64).unwrap_err();
            gputest::take_findings().len()
        });
        assert_eq!(worker.join().unwrap(), 1);
        assert_eq!(gputest::take_findings().len(), 1);
    }

    #[test]
    #[ignore]
    fn then_claims_its_own() {
        assert_eq!(gputest::take_findings().len(), 0);
    }

    #[test]
    #[ignore]
    fn excused_by_the_crate() {
        reverse(&stream(), 64).unwrap();
    }

    #[gpu_test(place = ["here", "thread", "thread_on_its_stream"])]
    #[ignore]
    fn declared(place: &str) {
        let own = stream().context().new_stream().unwrap();
        let _ = match place {
            "here" => reverse(&stream(), 64),
            "thread" => std::thread::spawn(|| reverse(&stream(), 64))
                .join()
                .unwrap(),
            _ => on_a_thread(own),
        };
    }

    fn on_a_thread(stream: Arc<CudaStream>) -> Result<(), DriverError> {
        let worker = std::thread::Builder::new().name("worker".to_owned());
        let worker = worker.spawn(move || reverse(&stream, 64)).unwrap();
        worker.join().unwrap()
    }

    #[gpu_test(allow(race, kernel = "reverse", "it is meant to race"), deny(warnings))]
    #[ignore]
    fn allowed_by_itself() {
        reverse(&stream(), 64).unwrap();
    }

    #[gpu_test(known_issue("it races"))]
    #[ignore]
    fn known() {
        let _ = reverse(&stream(), 64);
    }

    #[gpu_test(min_sm = 90)]
    #[ignore]
    fn has_the_card_that_it_needs() {
        let card = || stream().context().compute_capability().unwrap();
        assert_eq!(
            [card(), std::thread::spawn(card).join().unwrap()],
            [(9, 0); 2]
        );
    }

    /// A stream that two tests use at once, and that one of them made.
    static SHARED: OnceLock<Arc<CudaStream>> = OnceLock::new();
    static TURN: Barrier = Barrier::new(2);

    #[gpu_test]
    #[ignore]
    fn sharing_innocently() {
        SHARED
            .set(stream().context().new_stream().unwrap())
            .unwrap();
        TURN.wait();
        TURN.wait();
    }

    #[gpu_test]
    #[ignore]
    fn sharing_at_fault() {
        TURN.wait();
        let _ = std::thread::spawn(|| reverse(SHARED.get().unwrap(), 64)).join();
        TURN.wait();
    }
}

fn crowd(names: &[&str]) -> Command {
    let mut tests = own_tests("--ignored");
    tests.args(names.iter().map(|name| format!("verdicts::crowd::{name}")));
    tests.env("GPUTEST_DEVICE", "sim");
    tests
}

#[test]
fn a_run_passes_if_each_finding_is_claimed_allowed_or_known() {
    let mut tests = crowd(&[
        "right",
        "claims_it",
        "excused",
        "allowed",
        "known",
        "has_the_card",
    ]);
    tests.arg("--test-threads=1");
    assert_prints(&mut tests, &["ok. 6 passed"]);
    assert!(tests.output().unwrap().status.success());
}

#[test]
fn a_dropped_error_fails_the_process_with_its_test_and_its_source_line() {
    let mut tests = crowd(&["right", "drops_the_error"]);
    let phrases = [
        "ok. 2 passed",
        "finding in verdicts::crowd::drops_the_error: race in kernel `reverse`",
        "| x[threadIdx.x] = x[63 - threadIdx.x];",
        "| let _ = reverse(&stream(), 64);",
        "--exact verdicts::crowd::drops_the_error",
    ];
    assert_prints(&mut tests, &phrases);
    assert_eq!(tests.output().unwrap().status.code(), Some(101));
}

#[test]
fn a_worker_belongs_to_a_test_only_if_the_process_runs_no_other() {
    let mut tests = crowd(&["drops_it_on_a_worker"]);
    assert_prints(&mut tests, &["finding in a thread that runs no test"]);
    assert_prints(
        tests.arg("--exact"),
        &["finding in verdicts::crowd::drops_it_on_a_worker"],
    );
}

#[test]
fn a_test_cannot_claim_what_another_has_left() {
    let mut tests = crowd(&["drops_it_on_a_worker", "then_claims_its_own"]);
    let phrases = ["ok. 2 passed", "finding in a thread that runs no test"];
    assert_prints(tests.arg("--test-threads=1"), &phrases);
}

#[test]
fn the_body_that_holds_a_call_comes_before_the_maker_of_its_stream() {
    let phrases = ["sharing_at_fault ... FAILED", "sharing_innocently ... ok"];
    assert_prints(crowd(&["sharing"]).arg("--test-threads=2"), &phrases);
}

#[test]
fn a_dropped_error_fails_a_declared_test_from_any_thread() {
    let mut tests = crowd(&["declared", "right"]);
    let text = assert_prints(tests.arg("--test-threads=1"), &["1 passed; 3 failed"]);
    assert!(!text.contains("finding in"), "{text}");
}

#[test]
fn the_line_fails_the_process_if_a_real_driver_is_there_first() {
    let folder = tempfile::tempdir().unwrap();
    let driver = build_driver(folder.path(), "libcuda.so.1", 0);
    let mut tests = crowd(&["right"]);
    let text = assert_prints(
        tests.env("LD_PRELOAD", driver),
        &["NVIDIA's own CUDA driver is already loaded"],
    );
    assert!(!text.contains("passed"), "{text}");
    assert_eq!(tests.output().unwrap().status.code(), Some(101));
}
