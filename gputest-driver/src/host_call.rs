//! Where host code made a call.

use std::sync::Arc;

use crate::stack::{HostLine, Stack};

/// One call of the driver.
pub struct HostCall {
    /// A Rust path that ends with the name of the driver's function, or with closures in that.
    pub(crate) path: &'static str,
    /// The symbol of the kernel, if the call is a launch.
    pub kernel: Option<Arc<str>>,
    /// `None` if the call came before the driver could see it.
    pub(crate) stack: Option<Arc<Stack>>,
}

impl HostCall {
    pub(crate) fn capture(path: &'static str, kernel: Option<Arc<str>>) -> Arc<Self> {
        let stack = Some(Stack::current());
        Arc::new(Self {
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
        self.stack.as_deref().map_or(&[], Stack::lines)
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
