//! Programmatic dependent launches.

use gputest_sim::FindingKind::DependentLaunch;

use crate::rig::{Rig, each, kernel};

const WRITES_WORK: &str =
    "griddepcontrol.launch_dependents; mad.wide.u32 %d1, %i, 4, %work; st.u32 [%d1], %i;";

fn copies_work(before: &str) -> Rig {
    let body = format!(
        "{before}\nmad.wide.u32 %d2, %i, 4, %work; ld.u32 %r1, [%d2];\nst.u32 [%own], %r1;"
    );
    kernel(2, 64, &body).depending_on(WRITES_WORK)
}

#[test]
fn what_the_first_launch_writes_is_read_only_after_the_wait() {
    assert_eq!(
        copies_work("griddepcontrol.wait;").clean().out(),
        each(128, |thread| thread)
    );
    let rig = copies_work("");
    let finding = rig.finds(DependentLaunch);
    assert_eq!(finding.sites[0].ptx_line, rig.line_of("ld.u32 %r1"));
    assert!(
        finding
            .fault
            .to_string()
            .contains("while `first` may still write it"),
        "{}",
        finding.fault
    );
}

#[test]
fn one_threads_wait_serves_those_that_are_ordered_after_it() {
    let rig = copies_work("setp.eq.u32 %p1, %t, 0; @%p1 griddepcontrol.wait; bar.sync 0;");
    rig.clean();
    rig.with("bar.sync 0;", "").finds(DependentLaunch);
}

#[test]
fn bytes_that_the_first_launch_leaves_alone_need_no_wait() {
    let rig = copies_work("");
    rig.with("[%d2]", "[%d2+512]").clean();
    rig.with("[%d2]", "[%d2+508]").finds(DependentLaunch);
}

#[test]
fn what_the_first_launch_reads_may_be_read_early_but_not_written() {
    let rig = copies_work("").with("st.u32 [%d1], %i;", "ld.u32 %r1, [%d1];");
    rig.clean();
    rig.with("st.u32 [%own], %r1;", "st.u32 [%d2], %i;")
        .finds(DependentLaunch);
}

#[test]
fn a_launch_that_does_not_let_its_dependents_start_early_has_ended() {
    copies_work("")
        .with("griddepcontrol.launch_dependents;", "")
        .clean();
}
