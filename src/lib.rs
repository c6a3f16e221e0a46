//! Typed tests for CUDA kernels.

pub use gputest_macros::*;
pub use gputest_runtime::*;

/// Everything that a test needs.
pub mod prelude {
    pub use crate::*;
}

#[doc(hidden)]
pub mod __private {
    pub use gputest_macros::resume;
    pub use gputest_runtime::*;
}
