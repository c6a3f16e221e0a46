//! The findings that the driver has returned to host code, which may have dropped them.
//!
//! Each stays here until its test claims it or ends. A plain `#[test]` has no end that gputest sees,
//! so what is left fails the process as it exits.

use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::base::error::Error;
use crate::base::progress::announce;
use crate::base::quiet;
use crate::base::sync::lock;

/// A test keeps this many findings. Host code that drops errors may make the same one in a loop.
const KEPT: usize = 32;
/// The status with which a test program fails.
pub(crate) const FAILURE: i32 = 101;
/// How long a test or a process that has ended waits for host functions that hold up its kernels.
const PATIENCE: Duration = Duration::from_secs(10);

struct Unclaimed {
    /// It is empty if the test is not known.
    test: String,
    thread: ThreadId,
    finding: Error,
}

impl Unclaimed {
    /// Whether a call for `test` from this thread may claim it. No test may claim another's.
    fn is_for(&self, test: &str) -> bool {
        self.thread == thread::current().id() && self.test.is_empty()
            || self.test == test && !test.is_empty()
    }
}

static UNCLAIMED: Mutex<Vec<Unclaimed>> = Mutex::new(Vec::new());

/// Prints a finding and keeps it, unless the test has too many already.
pub(crate) fn record(test: &str, finding: Error) {
    let mut unclaimed = lock(&UNCLAIMED);
    if unclaimed.iter().filter(|kept| kept.is_for(test)).count() < KEPT {
        if !quiet::is_on() {
            eprintln!("{finding}");
        }
        unclaimed.push(Unclaimed {
            test: test.to_owned(),
            thread: thread::current().id(),
            finding,
        });
    }
}

/// Claims a test's findings, oldest first.
pub(crate) fn take(test: &str) -> Vec<Error> {
    let mut unclaimed = lock(&UNCLAIMED);
    let taken = unclaimed.extract_if(.., |kept| kept.is_for(test));
    taken.map(|kept| kept.finding).collect()
}

pub(crate) fn take_latest(test: &str) -> Option<Error> {
    let mut unclaimed = lock(&UNCLAIMED);
    let index = unclaimed.iter().rposition(|kept| kept.is_for(test))?;
    Some(unclaimed.remove(index).finding)
}

/// Waits for the findings of work that a test, or else any, has left behind a host function.
pub(crate) fn await_pending_work(test: Option<&str>) {
    if !gputest_driver::let_pending_work_run(test, PATIENCE) {
        announce(&format!(
            "some work of {} is not checked, since it waits for a host function that has not returned",
            test.unwrap_or("this process")
        ));
    }
}

/// What the process does as it exits.
pub(crate) extern "C" fn fail_if_any_is_left() {
    await_pending_work(None);
    let unclaimed = std::mem::take(&mut *lock(&UNCLAIMED));
    for Unclaimed { test, finding, .. } in &unclaimed {
        let test = if test.is_empty() {
            "a thread that runs no test"
        } else {
            test
        };
        announce(&format!("finding in {test}: {finding}\n"));
    }
    if !unclaimed.is_empty() {
        announce(
            "the run fails for the findings above, whatever its tests said. \
             A test that expects one claims it with `gputest::take_findings()`",
        );
        gputest_driver::exit_now(FAILURE);
    }
}
