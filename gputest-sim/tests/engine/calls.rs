use gputest_sim::FindingKind::*;
use gputest_sim::{ErrorKind, limits};

use crate::rig::{each, kernel};

const FIBONACCI: &str = ".func (.reg .b32 sum) fib(.reg .b32 n) {
    .reg .b32 a, b; .reg .pred p;
    mov.u32 sum, n; setp.lt.u32 p, n, 2; @p ret;
    sub.u32 a, n, 1; call (a), fib, (a); sub.u32 b, n, 2; call (b), fib, (b); add.u32 sum, a, b; ret; }\n";

#[test]
fn lanes_recurse_to_depths_of_their_own() {
    let rig = kernel(1, 10, "call (%r1), fib, (%t); st.u32 [%own], %r1;").after(FIBONACCI);
    assert_eq!(rig.clean().out(), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]);
    let finding = rig.with("@p ret;", "").finds(StackOverflow);
    assert!(
        finding
            .fault
            .to_string()
            .contains(&limits::CALL_DEPTH.to_string()),
        "{}",
        finding.fault
    );
}

#[test]
fn an_indirect_call_fails_only_if_it_reaches_a_bad_function() {
    let functions = ".func (.reg .b32 y) up(.reg .b32 x) { add.u32 y, x, 100; ret; }
        .func (.reg .b32 y) down(.reg .b32 x) { sub.u32 y, 100, x; ret; }
        .func (.reg .b32 y) odd(.reg .b32 x) { mov.u32 y, %pm0; ret; }
        .global .u64 table[] = {up, down};";
    let body = "and.b32 %r1, %t, 1; mad.wide.u32 %d1, %r1, 8, table; ld.global.u64 %d2, [%d1];
        call (%r2), %d2, (%t), table; st.u32 [%own], %r2;";
    let rig = kernel(1, 4, body).after(functions);
    assert_eq!(rig.clean().out(), [100, 99, 102, 97]);
    assert_eq!(
        rig.with("{up, down}", "{up, odd}")
            .try_run()
            .err()
            .unwrap()
            .kind(),
        ErrorKind::Unsupported
    );
    rig.with("{up, down}", "{up, 0}").finds(Trap);
}

#[test]
fn a_callee_reaches_its_callers_frame_but_not_the_reverse() {
    let function = ".func (.reg .b64 mine) fill(.reg .b64 yours) {
        .local .u32 cell; st.u32 [yours], %tid.x; st.local.u32 [cell], 5; cvta.local.u64 mine, cell; ret; }";
    let body = ".local .u32 cell; cvta.local.u64 %d1, cell; call (%d2), fill, (%d1); ld.u32 %r1, [%d1]; st.u32 [%own], %r1;";
    let rig = kernel(1, 33, body).after(function);
    assert_eq!(rig.clean().out(), each(33, |t| t));
    rig.with("%r1, [%d1]", "%r1, [%d2]").finds(OutOfBounds);
}

#[test]
fn each_lane_has_an_alloca_of_its_own_size() {
    let body = "mad.wide.u32 %d1, %t, 4, 4; alloca.u64 %d2, %d1; add.u64 %d2, %d2, %d1;
        st.local.u32 [%d2+-4], %t; ld.local.u32 %r1, [%d2-4]; st.u32 [%own], %r1;";
    assert_eq!(kernel(1, 8, body).clean().out(), each(8, |t| t));
    assert_eq!(
        kernel(1, 8, body).with("+-4", "").finds(OutOfBounds).count,
        8
    );
}

#[test]
fn a_block_from_malloc_is_bounded_and_is_freed_once() {
    let functions =
        ".extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);";
    let body = "call (%d1), malloc, (8); st.u32 [%d1+4], %t; ld.u32 %r1, [%d1+4]; call free, (%d1); st.u32 [%own], %r1;";
    let rig = kernel(1, 3, body).after(functions);
    assert_eq!(rig.clean().out(), [0, 1, 2]);
    rig.with("+4", "+8").finds(OutOfBounds);
    rig.with("[%own]", "[%d1]").finds(OutOfBounds);
    rig.with("call free, (%d1);", "call free, (%d1); call free, (%d1);")
        .finds(Trap);
}
