//! What a test declared, and which errors it has been given.
//!
//! A `Gpu`, its buffers and its modules all hold their test's state, so it follows them to any
//! thread. A call that has none of those, such as `Gpu::new()`, finds the test by its thread. On a
//! thread that the test spawned, it finds the test whose body holds the call.

use std::cell::RefCell;
use std::panic::Location;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use gputest_sim::{Arch, LaunchLimits};

use crate::base::check_log::{CheckLog, Worth};
use crate::base::downloads::DownloadLog;
use crate::base::error::{Error, Result};
use crate::base::error_log::ErrorLog;
use crate::base::policy::Policy;
use crate::base::sync::lock;

/// The options of `#[gpu_test]` that the runtime acts on.
#[derive(Debug, Default)]
pub(crate) struct TestOptions {
    pub min_sm: Option<u32>,
    /// The architecture that `arch` names, or that this case of `simulate` has.
    pub target: Option<Arch>,
    /// Whether it is a case of `simulate`, which never uses a GPU.
    pub is_simulated: bool,
    pub requires_gpu: bool,
    pub policy: Policy,
    pub max_steps: Option<u64>,
    pub timeout: Option<Duration>,
    /// The size of the heap that a kernel's `malloc` draws on.
    pub heap_bytes: Option<usize>,
    /// The size of each thread's stack.
    pub stack_bytes: Option<usize>,
}

impl TestOptions {
    /// What a simulated launch may use, where `usual` holds for all that the test leaves open.
    pub fn limits(&self, usual: LaunchLimits) -> LaunchLimits {
        LaunchLimits {
            max_steps: self.max_steps.unwrap_or(usual.max_steps),
            time: self.timeout,
            heap_bytes: self.heap_bytes.unwrap_or(usual.heap_bytes),
            stack_bytes: self.stack_bytes.unwrap_or(usual.stack_bytes),
        }
    }

    /// Whether the test sets a limit that belongs to a whole CUDA context.
    pub fn sets_context_limits(&self) -> bool {
        self.heap_bytes.is_some() || self.stack_bytes.is_some()
    }
}

/// Where the body of a test is written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "the fields name themselves")]
pub struct SourceLines {
    pub file: &'static str,
    pub first: u32,
    pub last: u32,
}

#[derive(Debug)]
pub(crate) struct TestState {
    /// The name that the test runner lists, such as `scale::f16::n_1`.
    pub name: String,
    /// What seeded data and schedules depend on: the name, and in a trial its values too.
    pub identity: String,
    /// In a trial, the log that it shares with the sweep's others.
    pub checks: Option<Arc<CheckLog>>,
    pub options: Arc<TestOptions>,
    pub errors: ErrorLog,
    pub downloads: DownloadLog,
    /// A plain `#[test]` has none.
    pub body: Option<SourceLines>,
    /// It is set if the test cannot have the simulator that it needs in this process. It says why, as
    /// the start of a sentence.
    pub needs_own_process: Arc<OnceLock<String>>,
}

thread_local! {
    /// The test that this thread runs. A declared test sets it when it starts.
    static OF_THREAD: RefCell<Option<Arc<TestState>>> = const { RefCell::new(None) };
}

/// The declared tests that have started and not ended.
static RUNNING: Mutex<Vec<Arc<TestState>>> = Mutex::new(Vec::new());

/// A declared test, which ends when this is dropped.
pub(crate) struct RunningTest(pub Arc<TestState>);

impl Drop for RunningTest {
    fn drop(&mut self) {
        lock(&RUNNING).retain(|test| !Arc::ptr_eq(test, &self.0));
    }
}

/// One trial of a sweep. It stands in for its case until it is dropped.
pub(crate) struct RunningTrial {
    pub state: Arc<TestState>,
    case: Arc<TestState>,
}

impl Drop for RunningTrial {
    fn drop(&mut self) {
        self.case.take_the_place_of(&self.state);
    }
}

impl TestState {
    fn new(name: &str, options: Arc<TestOptions>, body: Option<SourceLines>) -> Self {
        Self {
            name: name.to_owned(),
            identity: name.to_owned(),
            checks: None,
            options,
            errors: ErrorLog::new(),
            downloads: DownloadLog::default(),
            body,
            needs_own_process: Arc::default(),
        }
    }

    /// Starts a declared test on this thread.
    pub fn enter(name: &str, options: TestOptions, body: SourceLines) -> RunningTest {
        let test = Arc::new(Self::new(name, Arc::new(options), Some(body)));
        OF_THREAD.set(Some(test.clone()));
        lock(&RUNNING).push(test.clone());
        RunningTest(test)
    }

    /// Starts the trial of this case that has these values, as `Debug` writes them.
    pub fn enter_trial(self: &Arc<Self>, values: &[String], checks: Arc<CheckLog>) -> RunningTrial {
        let state = Arc::new(Self {
            identity: format!("{}\0{}", self.name, values.join("\0")),
            checks: Some(checks),
            needs_own_process: self.needs_own_process.clone(),
            ..Self::new(&self.name, self.options.clone(), self.body)
        });
        state.take_the_place_of(self);
        RunningTrial {
            state,
            case: self.clone(),
        }
    }

    fn take_the_place_of(self: &Arc<Self>, other: &Arc<Self>) {
        OF_THREAD.set(Some(self.clone()));
        for test in lock(&RUNNING)
            .iter_mut()
            .filter(|test| Arc::ptr_eq(test, other))
        {
            *test = self.clone();
        }
    }

    /// Takes note of a check that found nothing wrong. In a trial its verdict waits for the others'.
    pub fn judge_check(&self, place: &'static Location<'static>, worth: Worth) -> Result<()> {
        match &self.checks {
            Some(checks) => {
                checks.record(place, worth);
                Ok(())
            }
            None => worth.judge(place, &self.name, &self.options.policy),
        }
    }

    /// A plain `#[test]`, which has no options.
    pub fn plain(name: &str) -> Arc<Self> {
        Arc::new(Self::new(name, Arc::default(), None))
    }

    /// The test that this thread runs. The runner names a plain test's thread after it.
    pub fn current() -> Arc<Self> {
        let plain = || Self::plain(std::thread::current().name().unwrap_or_default());
        // Host code may call the driver while its thread's locals are being destroyed.
        let known = OF_THREAD.try_with(|test| test.borrow_mut().get_or_insert_with(plain).clone());
        known.unwrap_or_else(|_| plain())
    }

    /// The declared tests that have started and not ended.
    pub fn running() -> Vec<Arc<Self>> {
        lock(&RUNNING).clone()
    }

    /// The test that is making the call which is written at `place`, on whichever thread.
    pub fn at(place: &Location) -> Arc<Self> {
        let current = Self::current();
        if current.body.is_some() {
            return current;
        }
        let mut cases = Self::running();
        cases.retain(|case| case.holds(place.file(), place.line()));
        Self::one_of(&cases).unwrap_or(current)
    }

    /// The test behind a call that may be from any of some cases of one body. Their options differ
    /// only in their target. Where that does, each must run again in a process of its own.
    pub fn one_of(cases: &[Arc<Self>]) -> Option<Arc<Self>> {
        match cases {
            [] => None,
            [case] => Some(case.clone()),
            [case, ..] => {
                let targets_differ = cases
                    .iter()
                    .any(|other| other.options.target != case.options.target);
                for case in cases {
                    case.options.policy.assume_matched();
                    if targets_differ {
                        let reason =
                            "A thread of this test could not tell which target it was working for";
                        case.needs_own_process.get_or_init(|| reason.to_owned());
                    }
                }
                Some(Arc::new(Self {
                    checks: case.checks.clone(),
                    ..Self::new("", case.options.clone(), case.body)
                }))
            }
        }
    }

    /// Whether a line is in the test's body. `file` may lack the first folders of its path.
    pub fn holds(&self, file: &str, line: u32) -> bool {
        self.body.is_some_and(|body| {
            Path::new(body.file).ends_with(file) && (body.first..=body.last).contains(&line)
        })
    }

    /// The test that is making a call on something that this test made.
    ///
    /// That is this test, on whichever thread, unless the object is shared and the thread is
    /// another test's.
    pub fn caller(self: &Arc<Self>) -> Arc<Self> {
        let current = Self::current();
        let is_a_test = current.body.is_some() || self.body.is_none() && !current.name.is_empty();
        if is_a_test { current } else { self.clone() }
    }
}

/// Fails the test at the caller's line.
#[track_caller]
pub(crate) fn raise(error: Error) -> ! {
    let error = if error.is_logged() {
        error
    } else {
        TestState::current().errors.record(error)
    };
    panic!("{error}")
}

/// The ways in which a public call hands its result to the test. Each logs an error first.
pub(crate) trait HandOver<T> {
    /// For a `try_` call on something that `owner` made.
    fn logged_in(self, owner: &Arc<TestState>) -> Self;

    /// For a `try_` call that knows its test only by the thread.
    fn logged(self) -> Self;

    /// For the form of a call that panics.
    #[track_caller]
    fn or_raise(self) -> T;
}

impl<T> HandOver<T> for Result<T> {
    fn logged_in(self, owner: &Arc<TestState>) -> Self {
        self.map_err(|error| owner.caller().errors.record(error))
    }

    fn logged(self) -> Self {
        self.map_err(|error| TestState::current().errors.record(error))
    }

    #[track_caller]
    fn or_raise(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => raise(error),
        }
    }
}
