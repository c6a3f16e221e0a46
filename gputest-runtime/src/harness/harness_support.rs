//! The items that the declaring macros name in the code that they generate.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Duration;

use super::rerun::{self, Sharing};
pub use super::returned::{BodyResult, Returned};
use super::verdict::{Ending, Verdict};
use crate::backend::cuda;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::host_findings;
use crate::base::policy::Policy;
pub use crate::base::policy::{AllowRule, PolicyClass, PolicyRules};
pub use crate::base::test_state::SourceLines;
use crate::base::test_state::{TestOptions, TestState, raise};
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
    pub requires_gpu: bool,
    pub max_steps: Option<u64>,
    pub timeout: Option<Duration>,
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
        rerun::isolate(&name, sharing, &|| self.judge(&running.0)).deliver(self.should_panic);
    }

    fn judge(&self, state: &TestState) -> Verdict {
        let ran = self
            .known_issue(state)
            .and_then(|issue| Ok((issue, self.execute(state)?)));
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

    fn execute(&self, state: &TestState) -> Result<Ending> {
        let ended = match self.body {
            Body::Device(body) => {
                let gpu = Gpu::try_new()?;
                if cfg!(feature = "cudarc-019") && gpu.is_simulator() {
                    // The body may call cudarc before it asks for a stream, which reports any failure.
                    let _ = host_code::serve_for_a_stream();
                }
                catch_unwind(AssertUnwindSafe(|| finish(body(&gpu), state)))
            }
            Body::Host(body) => {
                if self.requires_gpu || self.min_sm.is_some() || state.options.sets_context_limits()
                {
                    Gpu::try_new()?;
                }
                catch_unwind(AssertUnwindSafe(|| finish(body(), state)))
            }
        };
        Ok(Ending::new(ended, &state.errors))
    }
}

/// Once a body has passed, fails it with any finding whose error its host code has dropped. Then warns
/// of each `allow` that it did not need, or panics if warnings are denied.
fn finish(result: BodyResult, state: &TestState) -> BodyResult {
    if result.code != ExitCode::SUCCESS {
        return result;
    }
    host_findings::await_pending_work(Some(&state.name));
    if let Some(finding) = host_findings::take(&state.name).into_iter().next() {
        raise(finding);
    }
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
    result
}
