//! Finds the PTX of an object that has registered its kernels with the CUDA runtime.

use std::sync::Arc;

use gputest_sim::Arch;

use super::linked_library;
use crate::base::error::Result;

/// PTX texts, among which is that of the object whose fatbin has its wrapper at `address`. The driver
/// chooses by the names that the object has registered, and by the card `arch`. It is locked meanwhile.
pub(super) fn ptx_of(address: usize, arch: Arch) -> Result<Vec<Arc<str>>> {
    linked_library::ptx_in_file_at(address, arch)
}
