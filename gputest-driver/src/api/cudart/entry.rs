//! What every function of the runtime does before and after it calls the driver.

use std::sync::Once;

use super::error;
use crate::failed_call;
use crate::runtime_call::{RUNTIME_CALL, RuntimeCall, set_last_error};
use crate::state;
use crate::status::{NOT_READY, Result, SUCCESS, Status};

/// A function of the runtime that is in progress.
#[must_use]
pub(super) struct Entered(());

pub(super) fn enter(name: &'static str, is_per_thread: bool) -> Entered {
    static RETAINED: Once = Once::new();
    let mut driver = state::lock();
    // The runtime's memory must outlive every other user of the primary context.
    RETAINED.call_once(|| driver.primary_retains += 1);
    driver.start_as_the_runtime_does();
    RUNTIME_CALL.set(Some(RuntimeCall {
        name: name.trim_start_matches('_'),
        is_per_thread,
    }));
    failed_call::begin_call();
    Entered(())
}

impl Entered {
    pub fn leave(self, result: Result<()>) -> Status {
        if let (Some(call), Err(status)) = (RUNTIME_CALL.take(), result)
            && status != NOT_READY
        {
            failed_call::report(call.name, error::spell(status));
        }
        result.map_or_else(set_last_error, |()| SUCCESS)
    }
}
