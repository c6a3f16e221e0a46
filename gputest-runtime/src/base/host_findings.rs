//! The findings that the driver has returned to host code, which may have dropped them.
//!
//! Each stays here until its test claims it or ends. A plain `#[test]` has no end that gputest sees,
//! so what is left fails the process as it exits.

use std::sync::{Mutex, Once};

use crate::base::error::Error;
use crate::base::progress::announce;
use crate::base::sync::lock;

/// A test keeps this many findings. Host code that drops errors may make the same one in a loop.
const KEPT: usize = 32;
/// The status with which a test program fails.
pub(crate) const FAILURE: i32 = 101;

/// Each comes with the name of its test, which is empty if that is not known.
static UNCLAIMED: Mutex<Vec<(String, Error)>> = Mutex::new(Vec::new());

/// Prints a finding and keeps it, unless the test has too many already.
pub(crate) fn record(test: &str, finding: Error) {
    static LISTS_AT_EXIT: Once = Once::new();
    LISTS_AT_EXIT.call_once(|| gputest_driver::at_exit(fail_if_any_is_left));
    let mut unclaimed = lock(&UNCLAIMED);
    if unclaimed.iter().filter(|(name, _)| name == test).count() < KEPT {
        eprintln!("{finding}");
        unclaimed.push((test.to_owned(), finding));
    }
}

/// Claims a test's findings, oldest first.
pub(crate) fn take(test: &str) -> Vec<Error> {
    let mut unclaimed = lock(&UNCLAIMED);
    let taken = unclaimed.extract_if(.., |(name, _)| name == test);
    taken.map(|(_, finding)| finding).collect()
}

pub(crate) fn take_latest(test: &str) -> Option<Error> {
    let mut unclaimed = lock(&UNCLAIMED);
    let index = unclaimed.iter().rposition(|(name, _)| name == test)?;
    Some(unclaimed.remove(index).1)
}

extern "C" fn fail_if_any_is_left() {
    let unclaimed = std::mem::take(&mut *lock(&UNCLAIMED));
    for (test, finding) in &unclaimed {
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
