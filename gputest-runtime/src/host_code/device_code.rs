//! Finds the PTX of an object that has registered its kernels with the CUDA runtime.

use std::sync::Arc;

use gputest_sim::Arch;

use crate::base::error::{Error, ErrorKind, Result};

/// PTX texts, among which is that of the object whose fatbin has its wrapper at `address`. The driver
/// chooses by the names that the object has registered, and by the card `arch`. It is locked meanwhile.
pub(super) fn ptx_of(address: usize, arch: Arch) -> Result<Vec<Arc<str>>> {
    let message = format!(
        "gputest has no PTX for {arch} of the device code that is registered at {address:#x}"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}
