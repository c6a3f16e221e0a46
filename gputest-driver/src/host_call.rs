//! Where host code made a call.

use std::backtrace::Backtrace;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// Frames of these crates stand between the host code and the driver, and tell its author nothing.
const PLUMBING: [&str; 7] = [
    "gputest_driver",
    "gputest_runtime",
    "cudarc",
    "core",
    "alloc",
    "std",
    "test",
];
/// The same by their files, for an inlined function whose name has no path.
const PLUMBING_FOLDERS: [&str; 5] = [
    "/rustc/",
    "/rustlib/",
    "/cudarc-",
    "gputest-driver",
    "gputest-runtime",
];
/// The frames from this one outwards are the runner's, or those that start a thread.
const OUTERMOST: &str = "__rust_begin_short_backtrace";

/// One call of the driver, with its stack. Taking the stack is quick. Finding its lines is slow, and
/// waits until a report needs them.
pub struct HostCall {
    /// A Rust path that holds the name of the driver's function.
    path: &'static str,
    /// The symbol of the kernel, if the call is a launch.
    pub kernel: Option<Arc<str>>,
    stack: Backtrace,
    lines: OnceLock<Vec<HostLine>>,
}

/// One frame of the host code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostLine {
    /// The path of the function.
    pub function: String,
    /// Its file and line, unless it was built with no debug information. A file under the working
    /// folder has a relative path.
    pub place: Option<(String, u32)>,
}

impl HostCall {
    pub(crate) fn capture(path: &'static str, kernel: Option<Arc<str>>) -> Arc<Self> {
        Arc::new(Self {
            path,
            kernel,
            stack: Backtrace::force_capture(),
            lines: OnceLock::new(),
        })
    }

    /// A call that came before the driver could take its stack.
    pub(crate) fn unknown(path: &'static str) -> Arc<Self> {
        Arc::new(Self {
            path,
            kernel: None,
            stack: Backtrace::disabled(),
            lines: Vec::new().into(),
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
        self.lines
            .get_or_init(|| host_lines(&self.stack.to_string()))
    }

    /// Whether the stack shows that its thread is not one on which the test runner runs a test.
    #[must_use]
    pub fn is_outside_the_runner(&self) -> bool {
        let stack = self.stack.to_string();
        stack.contains(OUTERMOST) && !stack.contains(&format!("test::{OUTERMOST}"))
    }

    /// The innermost frame in the package under test, or else the innermost of all.
    pub fn main_line(&self) -> Option<&HostLine> {
        let lines = self.lines();
        lines
            .iter()
            .find(|line| line.is_in_the_package())
            .or(lines.first())
    }
}

impl HostLine {
    /// Whether its file lies under the working folder, which Cargo makes the package's root.
    #[must_use]
    pub fn is_in_the_package(&self) -> bool {
        self.place
            .as_ref()
            .is_some_and(|(file, _)| !file.starts_with('/'))
    }

    fn is_plumbing(&self) -> bool {
        let file = self.place.as_ref().map_or("", |(file, _)| file);
        let path = self.function.trim_start_matches('<');
        let is_in_crate = |name| path.split("::").next() == Some(name);
        let is_named = PLUMBING.into_iter().any(is_in_crate) && !path.contains("::tests::");
        is_named || PLUMBING_FOLDERS.iter().any(|folder| file.contains(folder))
    }
}

impl fmt::Display for HostLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some((file, line)) => write!(f, "{file}:{line}"),
            None => write!(f, "`{}`", self.function),
        }
    }
}

/// Reads the text of a backtrace, which is the only form that the standard library gives. A frame is
/// `12: function`, and then perhaps a line `at file:line:column`.
fn host_lines(backtrace: &str) -> Vec<HostLine> {
    let mut frames: Vec<HostLine> = Vec::new();
    let lines = backtrace
        .lines()
        .take_while(|line| !line.contains(OUTERMOST));
    for line in lines.map(str::trim) {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(place), Some(frame)) => frame.place = file_and_line(place),
            _ => frames.push(HostLine {
                function: line
                    .split_once(": ")
                    .map_or(line, |(_, name)| name)
                    .to_owned(),
                place: None,
            }),
        }
    }
    frames.retain(|frame| !frame.is_plumbing() && frame.function != "<unknown>");
    frames
}

fn file_and_line(place: &str) -> Option<(String, u32)> {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (rest, number) = text.rsplit_once(':')?;
        Some((rest, number.parse().ok()?))
    }
    let with_column = split_number(place)?;
    let (file, line) = split_number(with_column.0).unwrap_or(with_column);
    Some((file.trim_start_matches("./").to_owned(), line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_frames_of_the_host_code_are_kept() {
        let backtrace = "\
   0: gputest_driver::api::memory::cuMemAlloc_v2
   1: <cudarc::driver::CudaSlice<T> as core::ops::drop::Drop>::drop
   2: drop_in_place<u8>
             at /rustc/0123/library/core/src/ptr/mod.rs:805:1
   3: candle_core::zeros
             at /registry/candle-core/src/a:b.rs:7:9
   4: stripped::helper
   5: ops::a_test
             at ./tests/my ops é.rs:12
   6: test::__rust_begin_short_backtrace
   7: start_thread";
        let lines: Vec<_> = host_lines(backtrace)
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(
            lines,
            [
                "/registry/candle-core/src/a:b.rs:7",
                "`stripped::helper`",
                "tests/my ops é.rs:12"
            ]
        );
    }
}
