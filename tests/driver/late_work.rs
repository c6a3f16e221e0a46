//! Work that waits for a host function, and so shows its fault after its call has returned.

use std::process::Command;

use crate::child::{assert_prints, own_tests};

/// Tests that the ones below run in processes of their own.
mod crowd {
    use std::sync::Barrier;
    use std::time::Duration;

    use gputest::prelude::*;

    use crate::host::{Host, N, call_on_the_host, hold};

    const PAST_THE_END: [i32; 2] = [1, 1];

    /// Nothing waits for the kernel, or frees what it uses.
    fn leave_a_fault_behind() {
        let host = Host::new(&Gpu::new());
        let x = host.zeros(N);
        call_on_the_host(&host.a, || std::thread::sleep(Duration::from_millis(200))).unwrap();
        host.run(&host.a, "fill", x, PAST_THE_END).unwrap();
        std::mem::forget(host);
    }

    #[test]
    #[ignore]
    fn plain() {
        leave_a_fault_behind();
    }

    #[gpu_test]
    #[ignore]
    fn declared() {
        leave_a_fault_behind();
    }

    static TURN: Barrier = Barrier::new(2);

    #[test]
    #[ignore]
    fn pair_at_fault() {
        let host = Host::new(&Gpu::new());
        let x = host.zeros(N);
        TURN.wait();
        let held = hold(&host.a).unwrap();
        host.run(&host.a, "fill", x, PAST_THE_END).unwrap();
        drop(held);
        TURN.wait();
        TURN.wait();
        host.a.synchronize().unwrap_err();
        assert_eq!(gputest::take_findings().len(), 1);
    }

    #[test]
    #[ignore]
    fn pair_that_waits_first() {
        let host = Host::new(&Gpu::new());
        TURN.wait();
        TURN.wait();
        let waited = host.a.context().synchronize();
        TURN.wait();
        waited.unwrap();
    }
}

fn crowd(name: &str) -> Command {
    let mut tests = own_tests(&format!("late_work::crowd::{name}"));
    tests.arg("--ignored").env("GPUTEST_DEVICE", "sim");
    tests
}

#[test]
fn a_fault_that_nothing_waits_for_fails_its_test_or_the_process() {
    assert_prints(&mut crowd("declared"), &["0 passed; 1 failed"]);
    assert_prints(
        &mut crowd("plain"),
        &["finding in late_work::crowd::plain: out_of_bounds"],
    );
}

#[test]
fn its_error_goes_to_no_other_test() {
    assert_prints(crowd("pair").arg("--test-threads=2"), &["ok. 2 passed"]);
}
