//! Work that cannot run yet.
//!
//! An operation runs inside its call, unless it is a host function or must wait for one. A host
//! function may block until the host code does something more, so it gets a thread. What waits for
//! it stays here, and that thread runs it afterwards.

use std::collections::VecDeque;

use crate::caller;
use crate::execution::{Operation, Work};
use crate::order::{Clock, HostClock};
use crate::status::{Result, Status};

pub(crate) struct Pending {
    pub operation: Operation,
    pub work: Work,
    /// What the host had waited for when it made the call.
    pub host: HostClock,
    /// Whether it is a host function that has its thread.
    pub has_started: bool,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// In the order of their calls.
    pub pending: VecDeque<Pending>,
    /// The errors of work that ran after its call had returned.
    failures: Vec<(Operation, Status)>,
}

impl Queue {
    /// Whether any of the work that a clock covers has yet to end.
    pub fn holds_up(&self, clock: &Clock) -> bool {
        !self.pending.is_empty() && self.any_of_first(self.pending.len(), clock)
    }

    fn any_of_first(&self, count: usize, clock: &Clock) -> bool {
        let mut earlier = self.pending.range(..count);
        earlier.any(|pending| {
            pending
                .operation
                .epoch
                .is_some_and(|epoch| clock.covers(epoch))
        })
    }

    /// The place of the first operation that can start.
    pub fn next_ready(&self) -> Option<usize> {
        self.pending
            .iter()
            .enumerate()
            .position(|(index, pending)| {
                !pending.has_started && !self.any_of_first(index, &pending.operation.clock)
            })
    }

    /// Whether a test, or else any, has work here that is no host function.
    pub fn has_device_work_of(&self, test: Option<&str>) -> bool {
        self.pending.iter().any(|pending| {
            matches!(pending.work, Work::Device(_))
                && test.is_none_or(|test| pending.operation.caller.test() == test)
        })
    }

    pub fn keep_failure(&mut self, operation: Operation, result: Result<()>) {
        self.failures
            .extend(result.err().map(|status| (operation, status)));
    }

    /// The first error among the work that a clock covers. Each error is given once, and never to
    /// another test than its own.
    pub fn take_failure(&mut self, clock: &Clock) -> Result<()> {
        if self.failures.is_empty() {
            return Ok(());
        }
        let waiter = caller::current();
        let is_covered = |(failed, _): &mut (Operation, _)| {
            let tests = [failed.caller.test(), waiter.test()];
            failed.epoch.is_some_and(|epoch| clock.covers(epoch))
                && (tests[0] == tests[1] || tests.contains(&""))
        };
        let covered: Vec<_> = self.failures.extract_if(.., is_covered).collect();
        covered.first().map_or(Ok(()), |&(_, status)| Err(status))
    }
}
