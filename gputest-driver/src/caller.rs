//! What the driver needs to know of the test that calls it.

use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockWriteGuard};
use std::thread::{self, ThreadId};

use gputest_sim::finding::Label;
use gputest_sim::{Arch, Finding, FindingKind, LaunchLimits, Program};

use crate::finding::{HostFinding, HostSite};
use crate::host_call::{FailedCall, HostCall};

/// The test on whose behalf a call is made. No method may call the driver, which is locked.
pub trait Caller: Send + Sync {
    /// The architecture that the device has for this test.
    fn arch(&self) -> Arch;

    /// The test's name, which is empty if that is not known.
    fn test(&self) -> &str;

    /// The test that answers for a call from this one's thread, which may work for another. `call`
    /// looks at the stack, and `creator` made the call's stream.
    fn answering(
        self: Arc<Self>,
        call: &dyn Fn() -> Arc<HostCall>,
        creator: Option<&Arc<dyn Caller>>,
    ) -> Arc<dyn Caller>;

    /// The registers of each thread of a kernel, if an assembler can say, or why that refuses it.
    fn assemble(&self, program: &Program, kernel: &str) -> Result<Option<u32>, String>;

    /// PTX texts, among which is that of the object whose fatbin host code has registered by this
    /// address. If there are none, it reports why.
    fn ptx_of(&self, address: usize) -> Option<Vec<Arc<str>>>;

    /// Reports why none of those texts gives the code of a kernel or a variable.
    fn refuse_object(&self, symbol: &str, cause: &str);

    /// A program's PTX, with addresses in place of some of its variables.
    fn relocate(&self, program: &Program, addresses: &HashMap<&str, u64>) -> String;

    /// The seed of the next launch's schedule.
    fn next_seed(&self) -> u64;

    /// What a launch may use, given the limits of its context.
    fn limits(&self, of_context: LaunchLimits) -> LaunchLimits;

    /// Whether the test excuses a finding in a kernel.
    fn allows(&self, finding: &Finding) -> bool;

    /// Reports a launch's findings, and gives the kind of the first that fails the test.
    fn judge_kernel(&self, run: &KernelRun, findings: &[Finding]) -> Option<FindingKind>;

    /// Reports a launch that the simulator could not start or finish.
    fn refuse_kernel(&self, run: &KernelRun, error: &gputest_sim::Error);

    /// Reports a fault of host code, and gives whether it fails the test.
    fn judge_host_code(&self, finding: &HostFinding) -> bool;

    /// Reports a fault of the driver itself.
    fn driver_panicked(&self, message: &str);

    /// Prints what would explain a failure, if the test goes on to have one. `origin` is that of an
    /// undefined value.
    fn note(&self, text: fmt::Arguments, origin: Option<&Finding>);

    /// Tells the user why a call is refused, whether or not the test passes.
    fn announce(&self, text: &str);

    /// Learns of a failure within [`report_failed_calls`](crate::report_failed_calls).
    fn call_failed(&self, _: FailedCall) {}
}

/// A launch by host code.
pub struct KernelRun<'a> {
    /// The kernel's name in the PTX.
    pub kernel: &'a str,
    /// The text of its module.
    pub ptx: &'a str,
    /// The call that launched it.
    pub site: HostSite,
    /// The first freed allocation that it touched, with the call that freed that.
    pub freed: Option<(Label, HostSite)>,
}

static OF_THREAD: OnceLock<fn() -> Arc<dyn Caller>> = OnceLock::new();

/// Gives the driver the function that finds a thread's caller. It must come before any other call.
pub fn set_caller(of_thread: fn() -> Arc<dyn Caller>) {
    OF_THREAD.get_or_init(|| of_thread);
}

struct Launcher {
    caller: Arc<dyn Caller>,
    /// Its thread, until it returns.
    running_on: Option<ThreadId>,
}

static LATEST_LAUNCHER: RwLock<Option<Launcher>> = RwLock::new(None);

fn latest_launcher() -> RwLockWriteGuard<'static, Option<Launcher>> {
    LATEST_LAUNCHER
        .write()
        .unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn begin_launcher(caller: Arc<dyn Caller>) {
    let running_on = Some(thread::current().id());
    *latest_launcher() = Some(Launcher { caller, running_on });
}

pub(crate) fn end_launcher() {
    if let Some(launcher) = &mut *latest_launcher() {
        launcher.running_on = None;
    }
}

/// The launcher that this thread works for. A thread that C++ has started has no name, and a test's has one. If
/// nothing but launchers can reach the driver, every thread works for the latest.
fn of_launcher() -> Option<Arc<dyn Caller>> {
    let launcher = LATEST_LAUNCHER
        .read()
        .unwrap_or_else(PoisonError::into_inner);
    let Launcher { caller, running_on } = launcher.as_ref()?;
    let works_for = |launcher| {
        let this = thread::current();
        this.id() == launcher || this.name().is_none()
    };
    (running_on.is_some_and(works_for) || OF_THREAD.get().is_none()).then(|| caller.clone())
}

/// The test that answers for this call.
pub(crate) fn current() -> Arc<dyn Caller> {
    on_the_stream_of(None)
}

pub(crate) fn on_the_stream_of(creator: Option<&Arc<dyn Caller>>) -> Arc<dyn Caller> {
    if let Some(launcher) = of_launcher() {
        return launcher;
    }
    let of_thread = OF_THREAD.get().expect("`set_caller` has been called")();
    of_thread.answering(&|| HostCall::capture("", None), creator)
}

/// Runs `work`, and gives `None` if it panics. That is reported, and never unwinds into host code.
pub(crate) fn without_panic<T>(
    work: impl FnOnce() -> T,
    caller: impl FnOnce() -> Arc<dyn Caller>,
) -> Option<T> {
    let payload = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(value) => return Some(value),
        Err(payload) => payload,
    };
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(payload.downcast_ref::<&str>().copied());
    caller().driver_panicked(message.unwrap_or_default());
    None
}
