//! One fault fails one test.
//!
//! A fault on a GPU breaks every later driver call in the process, and the error does not say whose
//! kernel it was. So each test that the fault may have touched runs again in a process of its own,
//! and that verdict stands. A test that sets a limit of the context starts in such a process,
//! and one that needs a simulated stream moves to one if cudarc is bound to a GPU's driver here.

use std::io::Write;
use std::process::Command;

use super::verdict::Verdict;
use crate::base::env::{self, DeviceChoice};
use crate::base::warning;

/// In a rerun these lines enclose the test's output. They part it from the runner's, and prove that
/// the test ran.
const BEGIN: &str = "\n[gputest: rerun begins]\n";
const END: &str = "[gputest: rerun ends]\n";

/// Whether a test may share its process with others.
#[derive(Clone, Copy)]
pub(super) enum Sharing {
    /// It may, until this says that a fault has broken the process.
    Until(fn() -> bool),
    Never,
}

/// The verdict of `test`, from a process in which no other test can have decided it.
pub(super) fn isolate(name: &str, sharing: Sharing, test: &dyn Fn() -> Verdict) -> Verdict {
    if env::is_rerun() {
        print!("{BEGIN}");
        let verdict = test();
        print!("{END}");
        return verdict;
    }
    if is_alone(name) {
        return test();
    }
    let Sharing::Until(is_poisoned) = sharing else {
        return rerun(name, "This test sets a limit of the CUDA context", None);
    };
    // Even a pass is in doubt, as the test may have expected an error and been given another
    // test's.
    let verdict = (!is_poisoned()).then(test);
    verdict
        .filter(|_| !is_poisoned())
        .unwrap_or_else(|| rerun(name, "A device fault broke the test process", None))
}

/// Whether this process runs only this test.
pub(super) fn is_alone(name: &str) -> bool {
    env::only_test().as_deref() == Some(name)
}

/// The verdict of a test that needs a simulated stream, from a process in which the simulator is the
/// only device. `None` if this is such a process already.
pub(super) fn on_the_simulator(name: &str, reason: &str) -> Option<Verdict> {
    let device = env::settings().ok()?.device;
    let simulator = DeviceChoice::Sim(device.simulated_arch());
    (!env::is_rerun() || device != simulator).then(|| rerun(name, reason, Some(simulator)))
}

/// `reason` starts a sentence about why the test needs another process. That has this one's device
/// unless it is given another.
fn rerun(name: &str, reason: &str, device: Option<DeviceChoice>) -> Verdict {
    let output = match command(name, device).and_then(|mut child| child.output()) {
        Ok(output) => output,
        Err(error) => {
            return Verdict::Fail(format!(
                "{reason}, and a new process did not start: {error}"
            ));
        }
    };
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    let printed = stdout.split_once(BEGIN).map_or("", |(_, printed)| printed);
    let finished = printed.rsplit_once(END).map(|(printed, _)| printed);
    println!("{reason}, so this test ran in a new process.");
    print!("{}", finished.unwrap_or(printed));
    match finished {
        Some(_) if output.status.success() => {
            if stderr.contains(warning::MARK) {
                // The runner would hide what `eprint!` writes.
                let _ = std::io::stderr().write_all(&output.stderr);
            } else {
                eprint!("{stderr}");
            }
            Verdict::Pass
        }
        Some(_) => Verdict::Fail(format!(
            "the test failed in a process of its own:\n{}",
            stderr.trim_end()
        )),
        None => Verdict::Fail(format!(
            "the test's own process did not finish it ({}):\n{stderr}",
            output.status
        )),
    }
}

/// Runs one test in a process of its own.
pub(super) fn command(name: &str, device: Option<DeviceChoice>) -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["--exact", name, "--include-ignored", "--nocapture"])
        .env(env::RERUN, name)
        .envs(device.map(|device| (gputest_device::VARIABLE, device.to_string())));
    // A random seed must not be drawn again.
    command.envs(env::settings().map(|settings| ("GPUTEST_SEED", settings.seed.to_string())));
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests that share a process with a stand-in for a device, which `guilty` breaks.
    mod crowd {
        use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
        use std::time::Duration;

        use crate::harness::harness_support::{Body, BodyResult, KnownIssue, Test};

        static POISONED: AtomicBool = AtomicBool::new(false);
        const ISSUE: &[KnownIssue] = &[KnownIssue {
            on_sim: true,
            on_gpu: true,
            why: "marked",
        }];

        #[derive(PartialEq)]
        enum Version {
            Right,
            Faulty,
        }

        fn launch(kernel: Version) {
            let faults = kernel == Version::Faulty;
            std::thread::sleep(Duration::from_millis(if faults { 10 } else { 30 }));
            assert!(
                !POISONED.fetch_or(faults, SeqCst) && !faults,
                "illegal address"
            );
        }

        macro_rules! crowd {
            ($($(#[$attr:meta])* $name:ident($issues:expr, $should_panic:expr) $body:block)*) => {$(
                #[test]
                #[ignore = "runs in a process that `only_the_guilty_tests_fail` starts"]
                $(#[$attr])*
                fn $name() {
                    let test = Test {
                        module: module_path!(),
                        name: stringify!($name),
                        known_issues: $issues,
                        should_panic: $should_panic,
                        lines: Default::default(),
                        policy: Default::default(),
                        heap_bytes: None,
                        stack_bytes: None,
                        min_sm: None,
                        target: None,
                        is_simulated: false,
                        requires_gpu: false,
                        max_steps: None,
                        timeout: None,
                        sweep: None,
                        body: Body::Host(&|| { $body BodyResult::SUCCESS }),
                    };
                    test.run_unless(|| POISONED.load(SeqCst));
                }
            )*};
        }

        crowd! {
            before(&[], None) { launch(Version::Right); }
            guilty(&[], None) {
                println!("seed {}", crate::base::env::settings().unwrap().seed);
                launch(Version::Faulty);
            }
            innocent(&[], None) { launch(Version::Right); }
            known_fault(ISSUE, None) { launch(Version::Faulty); }
            known_issue_that_passes(ISSUE, None) { launch(Version::Right); }
            #[should_panic(expected = "illegal")]
            should_and_does_panic(&[], Some("illegal")) { launch(Version::Faulty); }
            #[should_panic(expected = "illegal")]
            should_but_does_not_panic(&[], Some("illegal")) { launch(Version::Right); }
        }
    }

    #[test]
    fn only_the_guilty_tests_fail() {
        for threads in ["1", "8"] {
            let output = Command::new(std::env::current_exe().unwrap())
                .args([
                    "--ignored",
                    "rerun::tests::crowd::",
                    "--test-threads",
                    threads,
                ])
                .env("GPUTEST_SEED", "random")
                .output()
                .unwrap();
            let text = String::from_utf8_lossy(&output.stdout);
            let list = text.rsplit("failures:").next().unwrap();
            let failed: Vec<_> = list
                .lines()
                .filter_map(|line| Some(line.split_once("crowd::")?.1))
                .collect();
            assert_eq!(
                failed,
                [
                    "guilty",
                    "known_issue_that_passes",
                    "should_but_does_not_panic"
                ],
                "{text}"
            );
            assert!(
                text.contains("4 passed; 3 failed") && text.matches("test result").count() == 1,
                "{text}"
            );
            let seeds: Vec<_> = text
                .lines()
                .filter(|line| line.starts_with("seed "))
                .collect();
            assert!(seeds.windows(2).all(|pair| pair[0] == pair[1]), "{text}");
            assert!(
                text.contains("failed in a process of its own") && text.contains("illegal address"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_test_that_does_not_run_again_does_not_pass() {
        assert!(
            matches!(rerun("no::such::test", "", None), Verdict::Fail(why) if why.contains("did not finish"))
        );
    }
}
