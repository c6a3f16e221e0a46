//! The items that the declaring macros name in the code that they generate.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use gputest_sim::Arch;

use super::rerun::{self, Sharing};
pub use super::returned::{BodyResult, Returned};
use super::sweep::SweptCase;
pub use super::sweep::{Sweep, Swept, SweptAxis, widen};
use super::verdict::{Ending, Verdict};
use crate::backend::cuda;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::host_findings;
use crate::base::policy::Policy;
pub use crate::base::policy::{AllowRule, PolicyClass, PolicyRules};
pub use crate::base::test_state::SourceLines;
use crate::base::test_state::{HandOver, TestOptions, TestState, raise};
use crate::base::warning::{DENIED, warn_once};
use crate::gpu::{Gpu, repeat, selection};
use crate::host_code;

/// One case of a test, as declared.
#[allow(missing_docs, reason = "the fields are the options of `gpu_test`")]
pub struct Test<'a> {
    pub module: &'a str,
    pub name: &'a str,
    pub known_issues: &'a [KnownIssue],
    /// The text that the panic must contain.
    pub should_panic: Option<&'a str>,
    pub lines: SourceLines,
    pub policy: PolicyRules,
    pub heap_bytes: Option<usize>,
    pub stack_bytes: Option<usize>,
    pub min_sm: Option<u32>,
    /// What follows `sm_` in `arch`, or in this case of `simulate`.
    pub target: Option<&'a str>,
    pub is_simulated: bool,
    pub requires_gpu: bool,
    pub max_steps: Option<u64>,
    pub timeout: Option<Duration>,
    pub sweep: Option<Sweep<'a>>,
    pub body: Body<'a>,
}

/// The user's function, with this case's types and values.
pub enum Body<'a> {
    /// A function with no `gpu` argument.
    Host(&'a dyn Fn() -> BodyResult),
    /// A function that takes the `gpu`.
    Device(&'a dyn Fn(&Gpu) -> BodyResult),
}

/// A `known_issue(..)` that covers this case.
#[allow(missing_docs, reason = "the fields are the arguments of `known_issue`")]
pub struct KnownIssue {
    pub on_sim: bool,
    pub on_gpu: bool,
    pub why: &'static str,
}

/// Takes apart the alias that `type_list!` defines.
pub trait TypeList {
    /// The first type.
    type Head;
    /// The list of the others.
    type Tail;
}

impl<Head, Tail> TypeList for (Head, Tail) {
    type Head = Head;
    type Tail = Tail;
}

/// Runs a case, and returns or panics as the test runner needs in order to report its verdict.
#[track_caller]
pub fn run(test: &Test) {
    test.run_unless(cuda::is_poisoned);
}

impl Test<'_> {
    #[track_caller]
    pub(super) fn run_unless(&self, is_poisoned: fn() -> bool) {
        // The runner lists a test without its crate.
        let modules = self.module.split("::").skip(1);
        let name = modules.chain([self.name]).collect::<Vec<_>>().join("::");
        let options = TestOptions {
            min_sm: self.min_sm,
            target: self.target.and_then(Arch::from_version),
            is_simulated: self.is_simulated,
            requires_gpu: self.requires_gpu,
            policy: Policy::new(self.policy),
            max_steps: self.max_steps,
            timeout: self.timeout,
            heap_bytes: self.heap_bytes,
            stack_bytes: self.stack_bytes,
        };
        let needs_a_context = options.sets_context_limits()
            && selection::uses_simulator(&options).is_ok_and(|is_simulated| !is_simulated);
        let sharing = if needs_a_context {
            Sharing::Never
        } else {
            Sharing::Until(is_poisoned)
        };
        let running = TestState::enter(&name, options, self.lines);
        rerun::isolate(&name, sharing, &|| self.judge(&running.0, is_poisoned))
            .deliver(self.should_panic);
    }

    fn judge(&self, state: &Arc<TestState>, is_poisoned: fn() -> bool) -> Verdict {
        // The test's own host code would reach the GPU, and pass under another card's name.
        if self.is_simulated
            && !selection::uses_simulator(&TestOptions::default()).unwrap_or(false)
            && let Some(verdict) = rerun::on_the_simulator(&state.name, "This process uses a GPU")
        {
            return verdict;
        }
        let ran = self.known_issue(state).and_then(|issue| match &self.sweep {
            None => Ok((issue, self.execute(state)?)),
            Some(sweep) => Ok((
                issue,
                self.execute_trials(sweep, state, issue, is_poisoned)?,
            )),
        });
        // A body that has failed has had its findings printed, and they need no list at the end.
        host_findings::take(&state.name);
        let reason = state.needs_own_process.get();
        if let Some(verdict) =
            reason.and_then(|reason| rerun::on_the_simulator(&state.name, reason))
        {
            return verdict;
        }
        match ran {
            Ok((None, ending)) => {
                let verdict = ending.judge(self.should_panic);
                // A plain assertion gives no command, and one from another thread may lack the name.
                if verdict.is_a_panic_without(&format!("--exact {}", state.name)) {
                    eprintln!("repeat with: {}", repeat::repeat_command(state));
                }
                verdict
            }
            Ok((Some(why), ending)) => ending.judge_known_issue(self.should_panic, why),
            Err(error) => Verdict::NotRun(error.to_string()),
        }
    }

    /// The reason why this case must fail on the device that it will use.
    fn known_issue(&self, state: &TestState) -> Result<Option<&'static str>> {
        for issue in self.known_issues {
            if issue.on_sim && issue.on_gpu
                || selection::uses_simulator(&state.options)? == issue.on_sim
            {
                return Ok(Some(issue.why));
            }
        }
        Ok(None)
    }

    /// The `Gpu` for the body, or for a body without one to prove that the device it needs is there.
    fn open_device(&self, state: &TestState) -> Result<Option<Gpu>> {
        let takes_one = matches!(self.body, Body::Device(_));
        if !(takes_one
            || self.requires_gpu
            || self.min_sm.is_some()
            || self.target.is_some()
            || state.options.sets_context_limits())
        {
            return Ok(None);
        }
        let gpu = Gpu::try_new()?;
        if cfg!(feature = "cudarc-019") && takes_one && gpu.is_simulator() {
            // The body may call cudarc before it asks for a stream, which reports any failure.
            let _ = host_code::serve_for_a_stream();
        }
        Ok(Some(gpu).filter(|_| takes_one))
    }

    /// Runs the body once. If that passes, it fails with any finding whose error its host code has
    /// dropped.
    fn run_body(&self, gpu: Option<&Gpu>, state: &TestState) -> BodyResult {
        let result = match self.body {
            Body::Device(body) => body(gpu.expect("the device is open")),
            Body::Host(body) => body(),
        };
        if result.code == ExitCode::SUCCESS {
            host_findings::await_pending_work(Some(&state.name));
            if let Some(finding) = host_findings::take(&state.name).into_iter().next() {
                raise(finding);
            }
        }
        result
    }

    fn execute(&self, state: &TestState) -> Result<Ending> {
        let gpu = self.open_device(state)?;
        Ok(finish(state, &|| self.run_body(gpu.as_ref(), state)))
    }

    fn execute_trials(
        &self,
        sweep: &Sweep,
        state: &Arc<TestState>,
        known_issue: Option<&str>,
        is_poisoned: fn() -> bool,
    ) -> Result<Ending> {
        self.open_device(state)?;
        let failure = sweep.run(&SweptCase {
            state,
            body: &|trial| {
                let gpu = self.open_device(trial).logged().or_raise();
                self.run_body(gpu.as_ref(), trial)
            },
            is_worth_shrinking: known_issue.is_none() || self.should_panic.is_some(),
            should_panic: self.should_panic,
            is_poisoned,
        })?;
        Ok(match failure {
            // Some size is nearly always refused, so that must not pass for the panic that is wanted.
            Some(failure)
                if self.should_panic == Some("")
                    && failure.cause.is_some_and(ErrorKind::is_setup) =>
            {
                let advice = "That is a failure of its set-up. If it is the one that you want, give `should_panic` its text";
                return Err(Error::new(
                    ErrorKind::Argument,
                    format!("{}\n{advice}", failure.report),
                ));
            }
            Some(failure) => Ending::reported(failure.report, failure.cause),
            None => finish(state, &|| BodyResult::SUCCESS),
        })
    }
}

/// Runs the last of a case's work, and then looks at its `allow`s if that has passed.
fn finish(state: &TestState, work: &dyn Fn() -> BodyResult) -> Ending {
    let ended = catch_unwind(AssertUnwindSafe(|| {
        let result = work();
        if result.code == ExitCode::SUCCESS {
            warn_of_unmatched_rules(state);
        }
        result
    }));
    Ending::new(ended, &state.errors)
}

/// Warns of each `allow` that a case did not need, or panics if warnings are denied.
fn warn_of_unmatched_rules(state: &TestState) {
    let policy = &state.options.policy;
    for rule in policy.unmatched() {
        let text = format!(
            "`{rule}` matches nothing in this case: correct it if the code has moved, or remove it"
        );
        if policy.denies_warnings() {
            raise(Error::new(ErrorKind::Argument, text + "\n" + DENIED));
        }
        warn_once(format!("{:?} {rule}", state.body), &state.name, &text);
    }
}
