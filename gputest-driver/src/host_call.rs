//! Where host code made a call.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use crate::stack::{HostLine, Stack};

/// Gives the frames of a launcher among the return addresses of a stack, innermost first.
pub type FindLines = Arc<dyn Fn(&[usize]) -> Vec<HostLine> + Send + Sync>;

thread_local! {
    /// It is set while the thread runs a launcher, whose frames a backtrace cannot name.
    pub(crate) static IN_LAUNCHER: RefCell<Option<FindLines>> = const { RefCell::new(None) };
}

/// One call of the driver.
pub struct HostCall {
    /// A Rust path that ends with the name of the driver's function, or with closures in that.
    pub(crate) path: &'static str,
    /// The symbol of the kernel, if the call is a launch.
    pub kernel: Option<Arc<str>>,
    /// `None` if the call came before the driver could see it.
    pub(crate) stack: Option<Arc<Stack>>,
    /// If a launcher made the call, how to find its frames, and those once they are found.
    pub(crate) launcher: Option<(FindLines, OnceLock<Vec<HostLine>>)>,
}

impl HostCall {
    pub(crate) fn capture(path: &'static str, kernel: Option<Arc<str>>) -> Arc<Self> {
        let stack = Some(Stack::current());
        let find_lines = IN_LAUNCHER.try_with(|find| find.borrow().clone());
        Arc::new(Self {
            launcher: find_lines
                .ok()
                .flatten()
                .map(|find| (find, OnceLock::new())),
            path,
            kernel,
            stack,
        })
    }

    /// The name of the function that was called.
    #[must_use]
    pub fn function(&self) -> &'static str {
        let mut parts = self.path.rsplit("::");
        parts
            .find(|part| !part.starts_with('{'))
            .unwrap_or(self.path)
    }

    /// The frames of the host code, innermost first.
    pub fn lines(&self) -> &[HostLine] {
        match (&self.stack, &self.launcher) {
            (None, _) => &[],
            (Some(stack), None) => stack.lines(),
            (Some(stack), Some((find, lines))) => lines.get_or_init(|| {
                let of_the_test = stack.lines().first().cloned();
                find(&stack.addresses)
                    .into_iter()
                    .chain(of_the_test)
                    .collect()
            }),
        }
    }

    /// Whether it is known to come from a thread on which the test runner runs no test.
    #[must_use]
    pub fn is_outside_the_runner(&self) -> bool {
        self.stack
            .as_deref()
            .is_some_and(Stack::is_outside_the_runner)
    }

    /// The innermost frame in the package under test, or else the innermost of all.
    pub(crate) fn main_line(&self) -> Option<&HostLine> {
        let lines = self.lines();
        lines
            .iter()
            .find(|line| line.is_in_the_package())
            .or(lines.first())
    }
}

/// A call of the runtime that has returned an error.
pub struct FailedCall {
    /// Its function, its kernel and its lines.
    pub call: Arc<HostCall>,
    /// What it returned.
    pub error: String,
    /// The rule that it broke, if the error does not say.
    pub reason: Option<String>,
}
