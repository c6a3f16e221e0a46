//! The life of an mbarrier, and its phases under bulk copies.

use gputest_sim::FindingKind::{Deadlock, Race, Trap, Undefined};
use gputest_sim::finding::Fault;

use crate::rig::{Rig, each, kernel};

const INIT: &str = "@%p9 mbarrier.init.shared.b64 [m], 1; bar.sync 0;";
const EXPECT: &str = "@%p9 mbarrier.arrive.expect_tx.shared.b64 _, [m], 256;";
const COPY: &str = "@%p9 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";

/// Two warps wait for two copies of 128 bytes, which the first thread starts.
fn loads() -> Rig {
    let body = format!(
        ".shared .align 8 .b64 m; setp.eq.u32 %p9, %t, 0;
        {INIT}
        {EXPECT}
        {COPY} [s], [%in], 128, [m];
        /* second */ {COPY} [s+128], [%in+128], 128, [m];
        again: mbarrier.try_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra again;
        ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1; /* end */"
    );
    kernel(1, 64, &body)
}

#[test]
fn a_wait_that_does_not_loop_may_fail() {
    assert_eq!(loads().clean().out(), each(64, |thread| thread));
    let once = loads().with("@!%p1 bra again;", "");
    once.with("again:", "bar.sync 0;").finds(Undefined);
    // Once one thread has seen the phase complete, so must those that come after it.
    let wait = "@!%p9 bra on; first: mbarrier.test_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra first; on: bar.sync 0;";
    once.with("again:", wait)
        .with("/* end */", "@!%p1 trap;")
        .clean();
}

#[test]
fn a_phase_that_a_copy_completes_must_be_awaited_before_the_next() {
    let halves = loads().with("[m], 256;", "[m], 128;");
    for rig in [
        halves.with("/* second */", &EXPECT.replace("256", "128")),
        halves,
    ] {
        let finding = rig.finds(Race);
        assert!(
            matches!(finding.fault, Fault::UnawaitedPhase(_)),
            "{}",
            finding.fault
        );
        assert_eq!(finding.sites[1].ptx_line, rig.line_of("[s], [%in]"));
    }
}

#[test]
fn an_mbarrier_is_set_up_before_its_uses() {
    let arrivals = |between| {
        let body = format!(
            ".shared .align 8 .b64 m; setp.eq.u32 %p9, %t, 0; @%p9 mbarrier.init.shared.b64 [m], 32;
            {between} mbarrier.arrive.shared.b64 _, [m];"
        );
        kernel(1, 32, &body)
    };
    arrivals("bar.sync 0;").clean();
    arrivals("bar.sync 0;")
        .with("@%p9 mbarrier.init", "mbarrier.init")
        .clean();
    arrivals("").finds(Race);
}

#[test]
fn an_mbarrier_that_is_overwritten_is_undefined() {
    let clear = "@%p9 st.shared.u32 [m+4], 0;";
    loads().with(INIT, &format!("{clear} {INIT}")).clean();
    let rig = loads().with(INIT, &format!("{INIT}\n{clear} bar.sync 0;"));
    assert_eq!(rig.finds(Undefined).sites[1].ptx_line, rig.line_of(clear));
}

#[test]
fn a_wrong_count_of_arrivals_is_explained() {
    let stuck = loads()
        .with("[m], 1;", "[m], 3;")
        .finds(Deadlock)
        .fault
        .to_string();
    assert!(
        stuck.contains("`m` is in phase 0, with 1 of 3 arrivals"),
        "{stuck}"
    );
    let surplus = loads()
        .with("@%p9 mbarrier.arrive", "mbarrier.arrive")
        .finds(Trap)
        .fault
        .to_string();
    assert!(surplus.contains("counts 1 arrivals gets more"), "{surplus}");
}
