//! Keeps a thread's panics from being printed, while a sweep looks for the one to report.

use std::cell::{Cell, RefCell};
use std::sync::Once;

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    static LATEST_PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(crate) fn is_on() -> bool {
    IS_QUIET.get()
}

/// Runs `work`, which catches its own panics, and gives the place of the last one.
pub(crate) fn without_panic_messages<R>(work: impl FnOnce() -> R) -> (R, Option<String>) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if is_on() {
                LATEST_PLACE.set(panic.location().map(ToString::to_string));
            } else {
                earlier(panic);
            }
        }));
    });
    IS_QUIET.set(true);
    let result = work();
    IS_QUIET.set(false);
    (result, LATEST_PLACE.take())
}
