//! Which module's launchers have made an allocation. All modules share one context, so that cannot tell.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::runtime_call::RUNTIME_CALL;

thread_local! {
    /// It is set while the thread runs a launcher.
    pub(crate) static HOLDER: Cell<Option<Holder>> = const { Cell::new(None) };
}

/// A test's module, which holds what its launchers allocate through the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Holder(u64);

impl Holder {
    /// One that differs from every other.
    #[must_use]
    pub fn unique() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self(SERIAL.fetch_add(1, Ordering::Relaxed))
    }

    /// The one whose launcher is making this call. gputest's own calls around a launcher are not the runtime's.
    pub(crate) fn current() -> Option<Self> {
        RUNTIME_CALL.get().and(HOLDER.get())
    }
}
