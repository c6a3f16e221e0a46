//! Runs a case once for each trial of its swept axes, and reports the least that fails.

mod axis;
mod domain;
mod plan;
mod shrink;
mod trial;

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputest_loops::bytes::hash_64;

pub use self::axis::{Swept, SweptAxis, widen};
use self::domain::{Domain, Point};
use self::trial::{Failure, TrialRunner};
use super::rerun;
use super::returned::BodyResult;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::test_state::TestState;
use crate::base::{env, progress};
use crate::gpu::repeat;

const DEFAULT_TRIALS: usize = 64;
/// Shrinking ends after this long, since a failure may be a kernel that runs to its budget.
const SHRINKING_TIME: Duration = Duration::from_secs(60);

/// The swept axes of a case.
pub struct Sweep<'a> {
    /// There is at least one.
    pub axes: &'a [&'a dyn SweptAxis],
    /// The value of `trials = `.
    pub trials: Option<usize>,
}

/// A sweep that has failed.
pub(super) struct SweepFailure {
    pub report: String,
    pub cause: Option<ErrorKind>,
}

/// What the harness gives a sweep.
pub(super) struct SweptCase<'a> {
    pub state: &'a Arc<TestState>,
    /// Runs the body in a trial.
    pub body: &'a dyn Fn(&TestState) -> BodyResult,
    /// Whether the report of a failure matters.
    pub is_worth_shrinking: bool,
    /// The text that the case's panic must hold. The report of such a case does not name it, or the name
    /// might match.
    pub should_panic: Option<&'a str>,
    pub is_poisoned: fn() -> bool,
}

impl Sweep<'_> {
    /// Gives the failure, if there is one. An error means that the sweep cannot run as it is written.
    pub(super) fn run(&self, case: &SweptCase) -> Result<Option<SweepFailure>> {
        let runner = TrialRunner {
            axes: self.axes,
            case: case.state,
            checks: Arc::default(),
            body: case.body,
        };
        if let Some(point) = env::only_trial() {
            runner.run_for_the_parent(&point);
            return Ok(None);
        }
        let name = &case.state.name;
        let domains = self.domains()?;
        let settings = env::settings()?;
        let count = self.count()?.max(settings.trials.unwrap_or(0));
        let points = plan::trials(&domains, count, hash_64(name.as_bytes(), !settings.seed));
        let progress = progress::show(|| name.clone());
        for (index, point) in points.iter().enumerate() {
            progress.set(|| {
                format!(
                    "{name}: trial {} of {}, {}",
                    index + 1,
                    points.len(),
                    label(&runner, point)
                )
            });
            if let Some(failure) = runner.run(point) {
                let first = (point.clone(), failure);
                return Ok(Some(shrunk(case, &runner, &domains, first, &progress)));
            }
        }
        Ok(runner
            .checks
            .judge(name, &case.state.options.policy)
            .err()
            .map(|error| SweepFailure {
                report: error.to_string(),
                cause: Some(error.kind()),
            }))
    }

    fn count(&self) -> Result<usize> {
        match self.trials {
            None => Ok(DEFAULT_TRIALS),
            Some(count @ 1..=env::MOST_TRIALS) => Ok(count),
            Some(count) => {
                let message = format!(
                    "`trials` is {count}, but must be from 1 to {}",
                    env::MOST_TRIALS
                );
                Err(Error::new(ErrorKind::Argument, message))
            }
        }
    }

    fn domains(&self) -> Result<Vec<Domain>> {
        let domain = |axis: &&dyn SweptAxis| {
            axis.domain().map_err(|why| {
                let message = format!("`{}` cannot be swept: {why}", axis.name());
                Error::new(ErrorKind::Argument, message)
            })
        };
        self.axes.iter().map(domain).collect()
    }
}

/// `rows = 3, cols = 129`
fn label(runner: &TrialRunner, point: &Point) -> String {
    let values = runner.axes.iter().zip(runner.texts(point));
    let parts: Vec<_> = values
        .map(|(axis, text)| format!("{} = {text}", axis.name()))
        .collect();
    parts.join(", ")
}

fn shrunk(
    case: &SweptCase,
    runner: &TrialRunner,
    domains: &[Domain],
    mut least: (Point, Failure),
    progress: &progress::Progress,
) -> SweepFailure {
    let state = case.state;
    let (cause, sort) = (least.1.cause, least.1.sort.clone());
    let deadline = Instant::now() + SHRINKING_TIME;
    // A case that must run again in another process is shrunk there.
    let will_run_again = || {
        state.needs_own_process.get().is_some()
            || (case.is_poisoned)() && !rerun::is_alone(&state.name)
    };
    shrink::shrink(domains, least.0.clone(), &mut |point| {
        if !case.is_worth_shrinking || will_run_again() || Instant::now() > deadline {
            return false;
        }
        progress.set(|| {
            format!(
                "{}: shrinking a failure, {}",
                state.name,
                label(runner, point)
            )
        });
        let failure = if (case.is_poisoned)() {
            runner.run_apart(point)
        } else {
            runner.run(point)
        };
        let alike = failure.filter(|failure| failure.sort == sort);
        alike
            .map(|failure| least = (point.clone(), failure))
            .is_some()
    });

    let (point, Failure { text, place, .. }) = least;
    let mut report = format!("the sweep fails with {}", label(runner, &point));
    if let Some(place) = place {
        report += &format!(", at {place}");
    }
    report += &format!(":\n\n{}\n\n", text.trim_end());
    if Instant::now() > deadline {
        report += "Shrinking ran out of time, so smaller values may fail too.\n";
    }
    let values = runner.axes.iter().zip(runner.texts(&point));
    let additions: Vec<_> = values
        .map(|(axis, text)| format!("`always = [{text}]` to the sweep of `{}`", axis.name()))
        .collect();
    report += &format!(
        "To try this in every run, add {}.",
        additions.join(", and ")
    );
    if case.should_panic.is_none() && !text.contains(&format!("--exact {}", state.name)) {
        report += &format!("\nrepeat with: {}", repeat::repeat_command(state));
    }
    SweepFailure { report, cause }
}
