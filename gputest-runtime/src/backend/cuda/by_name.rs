//! The driver's functions that cudarc has only when it is built for a recent CUDA, which the user's
//! crate decides.

use std::sync::LazyLock;

use libloading::{Library, Symbol};

/// A function of the driver that cudarc uses, unless that is too old to have it.
///
/// # Safety
///
/// `F` must be the function's type.
pub(super) unsafe fn function<F>(name: &str) -> Option<Symbol<'static, F>> {
    // SAFETY: the driver is open already, so this runs no code.
    static DRIVER: LazyLock<Option<Library>> =
        LazyLock::new(|| unsafe { Library::new(gputest_device::DRIVER) }.ok());
    // SAFETY: the caller vouches for the type.
    unsafe { DRIVER.as_ref()?.get(name) }.ok()
}
