//! Five suites, after those of Composable Kernel, rocBLAS, HIP and Beignet.
//!
//! Each ends with the faulty kernels and inputs that it must reject.

#[path = "../driver/as_a_gpu.rs"]
mod as_a_gpu;
mod epilogue;
mod half_arithmetic;
mod scans;
mod unit_checks;
mod verification;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Asserts that `check` fails, with a report that has each of `phrases`.
#[track_caller]
fn assert_rejects(phrases: &[&str], check: impl FnOnce()) {
    let panic = catch_unwind(AssertUnwindSafe(check)).expect_err("the check passed");
    let report = panic.downcast_ref::<String>().expect("a report is text");
    for phrase in phrases {
        assert!(
            report.contains(phrase),
            "the report does not say `{phrase}`:\n{report}"
        );
    }
}
