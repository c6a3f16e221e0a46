//! The macros that check results.

pub use gputest_macros::{near_check, norm_check, permutation_check, residual_check, unit_check};
