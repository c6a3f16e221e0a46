//! The stack of a call from host code, and its lines.
//!
//! Any operation may turn out to race with a later one, so each needs its stack. Unwinding takes
//! longer than a small launch does, but a loop makes its calls from the same few stacks. So a thread
//! remembers where the return addresses of its latest stacks lay. If the stack pointer is the same,
//! and those places hold the same addresses, the stack is the same, and it is not unwound again.

use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::system::ReturnAddresses;

/// A thread remembers this many stacks.
const REMEMBERED: usize = 64;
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
/// The same by their files, for an inlined function whose name has no path, and for the wrappers in CUDA's
/// headers.
const PLUMBING_FOLDERS: [&str; 7] = [
    "/cuda_runtime.h",
    "/crt/",
    "/rustc/",
    "/rustlib/",
    "/cudarc-",
    "gputest-driver",
    "gputest-runtime",
];
/// The frames from this one outwards are the runner's, or those that start a thread.
const OUTERMOST: &str = "__rust_begin_short_backtrace";

/// Finding its lines is slow, and waits until a report needs them.
pub(crate) struct Stack {
    backtrace: Backtrace,
    /// The return addresses, where the platform gives them.
    pub addresses: Vec<usize>,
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

thread_local! {
    /// The newest comes first.
    static KNOWN: RefCell<VecDeque<(ReturnAddresses, Arc<Stack>)>> = const { RefCell::new(VecDeque::new()) };
}

impl Stack {
    #[inline(never)]
    pub fn current() -> Arc<Self> {
        let in_this_frame = 0_u8;
        let here = std::ptr::from_ref(std::hint::black_box(&in_this_frame)).addr();
        let find = |known: &RefCell<VecDeque<(ReturnAddresses, Arc<Self>)>>| {
            // SAFETY: this thread took each of them, and `here` is in its stack.
            let is_current =
                |(addresses, _): &&(ReturnAddresses, _)| unsafe { addresses.are_above(here) };
            Some(known.borrow().iter().find(is_current)?.1.clone())
        };
        if let Ok(Some(stack)) = KNOWN.try_with(find) {
            return stack;
        }
        let addresses = ReturnAddresses::above(here);
        let stack = Arc::new(Self {
            addresses: addresses.iter().flat_map(ReturnAddresses::values).collect(),
            backtrace: Backtrace::force_capture(),
            lines: OnceLock::new(),
        });
        if let Some(addresses) = addresses {
            let _ = KNOWN.try_with(|known| {
                let mut known = known.borrow_mut();
                known.truncate(REMEMBERED - 1);
                known.push_front((addresses, stack.clone()));
            });
        }
        stack
    }

    /// The frames of the host code, innermost first.
    pub fn lines(&self) -> &[HostLine] {
        self.lines
            .get_or_init(|| host_lines(&self.backtrace.to_string()))
    }

    /// Whether its frames show that its thread is not one on which the test runner runs a test.
    pub fn is_outside_the_runner(&self) -> bool {
        let text = self.backtrace.to_string();
        text.contains(OUTERMOST) && !text.contains(&format!("test::{OUTERMOST}"))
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
        let is_from_nvcc = ["__device_stub_", "__cudaLaunchKernel_helper"]
            .iter()
            .any(|stub| path.contains(stub));
        is_named || is_from_nvcc || PLUMBING_FOLDERS.iter().any(|folder| file.contains(folder))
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
    frames.retain(|frame| {
        !frame.is_plumbing() && !["<unknown>", "__rust_try"].contains(&&*frame.function)
    });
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

    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    #[test]
    fn a_stack_is_taken_once_for_each_place() {
        #[inline(never)]
        fn inner() -> Arc<Stack> {
            std::hint::black_box(Stack::current())
        }
        let mut stacks = Vec::new();
        for _ in 0..std::hint::black_box(2) {
            stacks.push(inner());
            stacks.push(inner());
        }
        let is_same = |a: usize, b: usize| Arc::ptr_eq(&stacks[a], &stacks[b]);
        assert_eq!(
            [is_same(0, 2), is_same(1, 3), is_same(0, 1)],
            [true, true, false]
        );
    }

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
