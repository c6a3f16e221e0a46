//! Keeps the driver free to stop a kernel that outlives its time limit.
//!
//! A call that loads or unloads code, or that allocates outside a stream, may wait inside the driver
//! for every running kernel. While it waits, no thread can launch the trap that would end one. So
//! such calls wait here instead. Any number of them may go on at once, and so may any number of
//! users' kernels, but never some of each.
//!
//! A thread must not ask for a turn while it holds one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;

static GATE: Gate = Gate::new();
static HALTED: AtomicBool = AtomicBool::new(false);

/// What a thread does in its turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Activity {
    /// It runs a user's kernel, and watches the time.
    Running,
    /// It makes a call that may wait for every running kernel.
    Loading,
    /// It runs a user's host function, which does both, and so must be alone.
    HostCode,
}

/// Waits until no thread is busy with the other activity.
pub(super) fn take_turn(activity: Activity) -> Result<Turn<'static>> {
    let turn = GATE.enter(activity);
    refuse_if_halted()?;
    Ok(turn)
}

/// Notes that a kernel has outlived its limit.
pub(super) fn mark_halted() {
    HALTED.store(true, Ordering::SeqCst);
}

/// Fails if a kernel may still be running, so that any call which waits for the GPU could hang.
pub(super) fn refuse_if_halted() -> Result<()> {
    if HALTED.load(Ordering::SeqCst) {
        let message = "the GPU is lost to this process: a launch outlived its limit";
        return Err(Error::new(ErrorKind::Device, message));
    }
    Ok(())
}

struct Gate {
    /// A thread holds this while it waits, so that later ones cannot keep it out for ever.
    queue: Mutex<()>,
    /// What the threads inside are doing, and how many there are.
    inside: Mutex<(Activity, usize)>,
    emptied: Condvar,
}

/// The turn ends when this is dropped.
pub(super) struct Turn<'a>(&'a Gate);

impl Gate {
    const fn new() -> Self {
        Self {
            queue: Mutex::new(()),
            inside: Mutex::new((Activity::Running, 0)),
            emptied: Condvar::new(),
        }
    }

    fn enter(&self, activity: Activity) -> Turn<'_> {
        let _first = lock(&self.queue);
        let is_closed = |(current, count): &mut (_, usize)| {
            *count > 0 && (*current != activity || activity == Activity::HostCode)
        };
        let waited = self.emptied.wait_while(lock(&self.inside), is_closed);
        let mut inside = waited.unwrap_or_else(PoisonError::into_inner);
        *inside = (activity, inside.1 + 1);
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut inside = lock(&self.0.inside);
        inside.1 -= 1;
        if inside.1 == 0 {
            self.0.emptied.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::*;

    #[test]
    fn kernels_share_a_turn_and_a_load_waits_for_the_last() {
        let gate = Gate::new();
        let first = gate.enter(Activity::Running);
        let second = gate.enter(Activity::Running);
        let (sender, loaded) = channel();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _turn = gate.enter(Activity::Loading);
                sender.send(()).unwrap();
            });
            drop(first);
            assert!(loaded.recv_timeout(Duration::from_millis(100)).is_err());
            drop(second);
            assert!(loaded.recv_timeout(Duration::from_secs(60)).is_ok());
        });
    }
}
