//! Runs one trial of a sweep, in this process or in another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;

use super::axis::SweptAxis;
use super::domain::Point;
use crate::base::check_log::CheckLog;
use crate::base::error::ErrorKind;
use crate::base::test_state::TestState;
use crate::base::{env, host_findings, quiet};
use crate::harness::rerun;
use crate::harness::returned::BodyResult;
use crate::harness::verdict::Ending;

/// Encloses each part of the failure that a trial's own process prints.
const SEPARATOR: &str = "\n[gputest: trial]\n";

pub(super) struct Failure {
    pub text: String,
    /// The line that panicked, if one did.
    pub place: Option<String>,
    /// The error of ours that caused it, if one did. It is not known of another process's failure.
    pub cause: Option<ErrorKind>,
    /// Two failures are of the same sort if they have the same cause and place.
    pub sort: String,
}

pub(super) struct TrialRunner<'a> {
    pub axes: &'a [&'a dyn SweptAxis],
    pub case: &'a Arc<TestState>,
    pub checks: Arc<CheckLog>,
    /// Runs the body on a device of its own.
    pub body: &'a dyn Fn(&TestState) -> BodyResult,
}

impl TrialRunner<'_> {
    pub fn texts(&self, point: &Point) -> Vec<String> {
        let values = self.axes.iter().zip(point);
        values.map(|(axis, &number)| axis.text(number)).collect()
    }

    pub fn run(&self, point: &Point) -> Option<Failure> {
        for (axis, &number) in self.axes.iter().zip(point) {
            axis.set(number);
        }
        let trial = self
            .case
            .enter_trial(&self.texts(point), self.checks.clone());
        let run = || catch_unwind(AssertUnwindSafe(|| (self.body)(&trial.state)));
        let (ended, place) = quiet::without_panic_messages(run);
        let returned = match &ended {
            Ok(result) if result.code == ExitCode::SUCCESS => return None,
            Ok(result) => Some(result.error_text.clone().unwrap_or_default()),
            Err(_) => None,
        };
        let ending = Ending::new(ended, &trial.state.errors);
        let (mut text, place) = match returned {
            Some(error) => (format!("the test returned an error: {error}"), None),
            None => (ending.message().to_owned(), place),
        };
        // Host code gets only a status, so the finding behind that is the better account.
        let finding = host_findings::take(&self.case.name).into_iter().next();
        if let Some(finding) = &finding {
            text = format!("{text}\n\n{finding}");
        }
        let cause = ending.cause().or(finding.map(|finding| finding.kind()));
        Some(Failure {
            sort: format!("{cause:?} {place:?}"),
            text,
            place,
            cause,
        })
    }

    /// For when a fault has broken this process's GPU. A process that gives no account has passed, as
    /// far as shrinking goes.
    pub fn run_apart(&self, point: &Point) -> Option<Failure> {
        let numbers: Vec<_> = point.iter().map(i128::to_string).collect();
        let mut child = rerun::command(&self.case.name, None).ok()?;
        let output = child.env(env::TRIAL, numbers.join(" ")).output().ok()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let [_, sort, place, text, _] = printed.split(SEPARATOR).collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Failure {
            text: text.to_owned(),
            place: Some(place.to_owned()).filter(|place| !place.is_empty()),
            cause: None,
            sort: sort.to_owned(),
        })
    }

    /// The other side of [`run_apart`](Self::run_apart).
    pub fn run_for_the_parent(&self, point: &Point) {
        if let Some(Failure {
            text, place, sort, ..
        }) = self.run(point)
        {
            print!(
                "{}",
                ["", &sort, &place.unwrap_or_default(), &text, ""].join(SEPARATOR)
            );
        }
    }
}
