//! What a generated test calls.

pub mod harness_support;
mod rerun;
mod returned;
mod sweep;
mod verdict;
