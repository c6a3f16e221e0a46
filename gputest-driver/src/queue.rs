//! Work that cannot run yet.
//!
//! An operation runs inside its call, unless it is a host function or must wait for one. A host
//! function may block until the host code does something more, so it gets a thread. What waits for
//! it stays here, and that thread runs it afterwards.

use std::collections::VecDeque;

use crate::execution::{Operation, Work};
use crate::order::{Clock, Epoch, HostClock};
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
    failures: Vec<(Option<Epoch>, Status)>,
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

    pub fn keep_failure(&mut self, operation: &Operation, result: Result<()>) {
        self.failures
            .extend(result.err().map(|status| (operation.epoch, status)));
    }

    /// The first error among the work that a clock covers. Each error is given once.
    pub fn take_failure(&mut self, clock: &Clock) -> Result<()> {
        let is_covered =
            |(epoch, _): &mut (Option<Epoch>, _)| epoch.is_some_and(|epoch| clock.covers(epoch));
        let covered: Vec<_> = self.failures.extract_if(.., is_covered).collect();
        covered.first().map_or(Ok(()), |&(_, status)| Err(status))
    }
}
