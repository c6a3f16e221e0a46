//! What a thread knows of its calls of CUDA's runtime, which reach the driver through its own functions.

use std::cell::Cell;

use crate::status::{NOT_READY, SUCCESS, Status};

#[derive(Clone, Copy)]
pub(crate) struct RuntimeCall {
    /// The function that host code has called, which reports name in place of the driver's.
    pub name: &'static str,
    /// Whether the null stream is the thread's own, and not the legacy one.
    pub is_per_thread: bool,
}

thread_local! {
    /// The call that is in progress.
    pub(crate) static RUNTIME_CALL: Cell<Option<RuntimeCall>> = const { Cell::new(None) };
    pub(crate) static LAST_ERROR: Cell<Status> = const { Cell::new(SUCCESS) };
}

pub(crate) fn is_per_thread() -> bool {
    RUNTIME_CALL.get().is_some_and(|call| call.is_per_thread)
}

/// Gives the error back. That work has not finished is an answer, and is not kept.
pub(crate) fn set_last_error(error: Status) -> Status {
    if error != NOT_READY {
        LAST_ERROR.set(error);
    }
    error
}
