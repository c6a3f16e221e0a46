//! What every other layer needs: errors, the environment, a test's state, and messages to the user.

pub(crate) mod advice;
pub(crate) mod check_log;
pub(crate) mod downloads;
pub(crate) mod env;
pub(crate) mod error;
pub(crate) mod error_log;
pub(crate) mod host_findings;
mod panic_witness;
pub(crate) mod policy;
pub(crate) mod progress;
pub(crate) mod quiet;
pub(crate) mod serial;
pub(crate) mod sync;
pub(crate) mod test_state;
pub(crate) mod warning;
