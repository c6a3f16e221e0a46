//! The axis of `simulate`, and the names that it and `arch` leave to the user.

use gputest::prelude::*;

use crate::{assert_cases, assert_fails, listed};

#[gpu_typed_test(
    f32,
    ignore(target = sm_89, n = 2, "too slow"),
    simulate(sm_75, sm_89, sm_90a),
    n = [1, 2],
    known_issue(target = [sm_75, sm_90a], "only Ada is right"),
)]
fn cards<T: Element>(gpu: &Gpu, n: usize) {
    assert_eq!(gpu.zeros::<T>(n).len(), n);
    assert_eq!(gpu.sm(), 89);
}

#[gpu_test(simulate(sm_75, sm_86), n = sweep(1..=4))]
fn swept(gpu: &Gpu, n: usize) {
    assert!(n <= 4 && crate::case().ends_with(&gpu.sm().to_string()));
}

#[test]
fn simulate_is_an_axis_that_target_selects_from() {
    assert_cases(
        "targets::cards",
        "f32::sm_75::n_1 f32::sm_75::n_2 f32::sm_89::n_1 f32::sm_89::n_2 f32::sm_90a::n_1 f32::sm_90a::n_2",
    );
    assert_eq!(
        listed("targets::cards", &["--ignored"]),
        ["f32::sm_89::n_2"]
    );
    assert_cases("targets::swept", "sm_75 sm_86");
}

#[gpu_test(arch = [75, 80], simulate = [true], target = [1], ignore(target = 1, arch = 80, "unused"))]
fn same_names(arch: u32, simulate: bool, target: u8) {
    assert_eq!((arch, simulate, target), (75, true, 1));
}

#[allow(non_camel_case_types)]
type arch = u8;

#[gpu_typed_test(arch)]
fn same_name_as_a_type<T>() {
    assert_eq!(size_of::<T>(), 1);
}

#[test]
fn axes_and_types_may_have_the_names_of_these_options() {
    assert_cases(
        "targets::same_names",
        "arch_75::simulate_true::target_1 arch_80::simulate_true::target_1",
    );
    assert_cases("targets::same_name_as_a_type", "arch");
}

#[gpu_test(simulate(sm_61))]
#[ignore = "fails on purpose, for `a_card_that_is_not_simulated_fails`"]
fn on_pascal() {}

#[test]
fn a_card_that_is_not_simulated_fails() {
    assert_fails(
        "targets::on_pascal::sm_61",
        &[],
        "cannot stand for sm_61. It has sm_70, sm_75",
    );
}
