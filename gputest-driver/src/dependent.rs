//! Programmatic dependent launches, which may start before the previous kernel has ended.
//!
//! Kernels still run one at a time here. Each leaves what it touched for the next launch of its
//! stream, and if that one is a dependent launch, the simulator checks it against those accesses.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gputest_sim::Prerequisite;

use crate::execution::Execution;
use crate::order::{Clock, Epoch};

/// What one launch leaves for the next. Both hold it, so it also serves when they run late, or in
/// each launch of a graph.
#[derive(Clone, Default)]
pub(crate) struct Handover(Arc<Mutex<Option<Left>>>);

struct Left {
    prerequisite: Prerequisite,
    epoch: Epoch,
    /// The launch, and what it waited for.
    clock: Clock,
}

impl Handover {
    fn lock(&self) -> MutexGuard<'_, Option<Left>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps what a launch has given, as it ends.
    pub fn leave(&self, execution: &Execution, prerequisite: Option<Prerequisite>) {
        let operation = execution.operation;
        let left = |(prerequisite, epoch)| Left {
            prerequisite,
            epoch,
            clock: operation.clock.clone(),
        };
        *self.lock() = prerequisite.zip(operation.epoch).map(left);
    }

    /// The launch that may still be running when a dependent one starts. There is none if the host
    /// has waited for it, or if the dependent launch also waits for other work, which may have.
    pub fn take(&self, dependent: &Execution) -> Option<Prerequisite> {
        let left = self.lock().take()?;
        let operation = dependent.operation;
        let waited_for = operation.clock.without(operation.epoch);
        let is_no_news = |&epoch: &Epoch| left.clock.covers(epoch) || dependent.host.covers(epoch);
        let overlaps =
            !dependent.host.covers(left.epoch) && waited_for.epochs().iter().all(is_no_news);
        overlaps.then_some(left.prerequisite)
    }
}
