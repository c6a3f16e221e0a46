//! Clusters: their barrier, the shared memory of other blocks, and how long that memory lasts.

use gputest_sim::ErrorKind;
use gputest_sim::FindingKind::{Deadlock, ExitedBlock, OutOfBounds, Race, Trap, Undefined};
use gputest_sim::finding::{Absence, Fault, Role, ThreadRelation};

use crate::rig::{Rig, each, kernel};

const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Two clusters of two blocks of 32 threads. `%r10` is the rank of the other block, `%r11` the thread's
/// word there, and `%r12` the address there of `m`. That is an mbarrier, which `%p9`, the first thread,
/// has set up for one arrival.
fn pairs(body: &str) -> Rig {
    let set_up = ".shared .align 8 .b64 m; setp.eq.u32 %p9, %t, 0;
        xor.b32 %r10, %cluster_ctarank, 1; mapa.shared::cluster.u32 %r11, %s, %r10;
        mapa.shared::cluster.u32 %r12, m, %r10; @%p9 mbarrier.init.shared.b64 [m], 1;";
    kernel(4, 32, &format!("{set_up}\n{body}")).directed(".reqnctapercluster 2")
}

const WAIT: &str = "again: mbarrier.try_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra again;";

fn reads_the_other_block() -> Rig {
    pairs(&format!(
        "st.shared.u32 [%s], %i; /* written */ {SYNC}
        ld.shared::cluster.u32 %r1, [%r11];
        st.u32 [%own], %r1; /* read */ {SYNC}"
    ))
}

fn of_the_other_block() -> Vec<u32> {
    each(128, |thread| thread ^ 32)
}

#[test]
fn the_clusters_barrier_orders_its_blocks_and_a_blocks_own_does_not() {
    let rig = reads_the_other_block();
    assert_eq!(rig.clean().out(), of_the_other_block());
    let early = rig.with(
        "st.shared.u32 [%s], %i;",
        &format!("{SYNC} st.shared.u32 [%s], %i;"),
    );
    let finding = early
        .with(&format!("/* written */ {SYNC}"), "bar.sync 0;")
        .finds(Race);
    assert!(matches!(
        finding.fault,
        Fault::Race {
            threads: ThreadRelation::SameCluster,
            ..
        }
    ));
}

#[test]
fn a_relaxed_arrival_orders_only_what_a_fence_to_the_cluster_has_released() {
    let arriving =
        |arrival| reads_the_other_block().with("/* written */ barrier.cluster.arrive;", arrival);
    arriving("fence.acq_rel.cluster; barrier.cluster.arrive.relaxed;").clean();
    arriving("fence.acq_rel.cta; barrier.cluster.arrive.relaxed;").finds(Race);
    arriving("barrier.cluster.arrive.relaxed;").finds(Race);
}

#[test]
fn a_cluster_of_any_shape_maps_each_rank_to_its_block() {
    for blocks in [3, 5, 16] {
        let body = format!(
            "st.shared.u32 [%s], %b; {SYNC} add.u32 %r1, %cluster_ctarank, 1; rem.u32 %r1, %r1, %cluster_nctarank;
            mapa.shared::cluster.u32 %r2, %s, %r1; ld.shared::cluster.u32 %r3, [%r2]; st.u32 [%own], %r3; {SYNC}"
        );
        let rig = kernel(3 * blocks, 1, &body).directed(&format!(".reqnctapercluster {blocks}"));
        let next = |block| block / blocks * blocks + (block + 1) % blocks;
        assert_eq!(rig.clean().out(), each(3 * blocks, next));
        // With no remainder, the last block asks for a rank that the cluster lacks.
        let finding = rig
            .with("rem.u32 %r1, %r1, %cluster_nctarank;", "")
            .finds(OutOfBounds);
        assert_eq!(finding.sites[0].block[0] % blocks, blocks - 1);
        assert!(
            finding
                .fault
                .to_string()
                .ends_with(&format!("last rank is {}", blocks - 1))
        );
    }
}

#[test]
fn a_grid_that_its_cluster_does_not_divide_is_refused() {
    let error = kernel(3, 1, "")
        .directed(".reqnctapercluster 2")
        .try_run()
        .err()
        .unwrap();
    assert_eq!(error.kind(), ErrorKind::InvalidLaunch);
    assert!(
        error.to_string().contains("not a multiple of its cluster"),
        "{error}"
    );
}

#[test]
fn an_access_to_a_blocks_own_memory_cannot_reach_another() {
    reads_the_other_block()
        .with("ld.shared::cluster", "ld.shared::cta")
        .finds(OutOfBounds);
}

#[test]
fn a_block_must_outlast_the_reads_of_its_memory() {
    let rig = reads_the_other_block().with(&format!("/* read */ {SYNC}"), "");
    let finding = rig.finds(ExitedBlock);
    assert!(matches!(
        finding.fault,
        Fault::AbsentBlock {
            absence: Absence::Exited,
            ..
        }
    ));
    assert_eq!(finding.sites[0].ptx_line, rig.line_of("ld.shared::cluster"));
}

#[test]
fn a_relaxed_arrival_is_enough_to_keep_a_block() {
    let arrival = "/* read */ barrier.cluster.arrive";
    reads_the_other_block()
        .with(arrival, &format!("{arrival}.relaxed"))
        .clean();
}

#[test]
fn one_value_from_one_instruction_is_no_race_after_the_clusters_barrier() {
    pairs(&format!(
        "@%p9 st.shared.u32 [s], 1; {SYNC} st.shared.u32 [s], 2;"
    ))
    .clean();
}

#[test]
fn the_source_of_a_multicast_is_free_once_any_block_has_it() {
    for sender in 0..2 {
        let rig = pairs(&format!(
            "@%p9 mbarrier.arrive.expect_tx.shared.b64 _, [m], 64; {SYNC} mov.b16 %h1, 3;
            setp.eq.and.u32 %p2, %r10, {sender}, %p9; mad.wide.u32 %d1, %clusterid.x, 64, %work;
            @%p2 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [s], [%d1], 64, [m], %h1;
            /* early */ {WAIT} @%p2 st.u32 [%d1], 1;"
        ));
        rig.clean();
        rig.with("/* early */", "@%p2 st.u32 [%d1], 2;").finds(Race);
    }
}

#[test]
fn a_block_must_have_started_before_another_writes_to_it() {
    let rig = pairs(&format!(
        "barrier.cluster.arrive.relaxed; barrier.cluster.wait; st.shared::cluster.u32 [%r11], %i; {SYNC}
        ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;"
    ));
    assert_eq!(rig.clean().out(), of_the_other_block());
    let finding = rig
        .with("barrier.cluster.arrive.relaxed; barrier.cluster.wait;", "")
        .finds(ExitedBlock);
    assert!(matches!(
        finding.fault,
        Fault::AbsentBlock {
            absence: Absence::NotStarted,
            ..
        }
    ));
}

#[test]
fn a_remote_arrival_hands_data_over_and_must_be_awaited() {
    let arrive = "@%p9 mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r12];";
    let rig = pairs(&format!(
        "{SYNC} st.shared::cluster.u32 [%r11], %i; bar.sync 0;
        {arrive}
        {WAIT} ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;"
    ));
    assert_eq!(rig.clean().out(), of_the_other_block());
    rig.with("arrive.release", "arrive.relaxed").finds(Race);
    rig.with(
        "parity.shared.b64 %p1, [m]",
        "parity.shared::cluster.b64 %p1, [%r12]",
    )
    .finds(Trap);

    let signal = pairs(&format!(
        "{SYNC}\n{}\n{WAIT}",
        arrive.replace("release", "relaxed")
    ));
    signal.clean();
    assert_eq!(
        signal.with(WAIT, "").finds(ExitedBlock).sites[0].role,
        Role::MbarrierUse
    );
}

#[test]
fn a_relaxed_wait_acquires_at_the_next_fence() {
    let rig = pairs(&format!(
        "{SYNC} st.shared::cluster.u32 [%r11], %i; bar.sync 0; fence.acq_rel.cluster;
        @%p9 mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%r12];
        {} fence.acquire.sync_restrict::shared::cluster.cluster; ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;",
        WAIT.replace("parity", "parity.relaxed.cluster")
    ));
    assert_eq!(rig.clean().out(), of_the_other_block());
    rig.with("fence.acquire.sync_restrict::shared::cluster.cluster;", "")
        .finds(Race);
}

fn stores_asynchronously() -> Rig {
    pairs(&format!(
        "@%p9 mbarrier.arrive.expect_tx.shared.b64 _, [m], 128;
        {SYNC} st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r11], %i, [%r12];
        {WAIT} ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;"
    ))
}

#[test]
fn an_asynchronous_store_is_over_when_its_mbarrier_says_so() {
    let rig = stores_asynchronously();
    assert_eq!(rig.clean().out(), of_the_other_block());
    rig.with(WAIT, SYNC).finds(Undefined);
    let finding = rig
        .with(WAIT, SYNC)
        .with("ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;", "")
        .finds(ExitedBlock);
    assert!(matches!(
        finding.fault,
        Fault::AbsentBlock {
            absence: Absence::Exited,
            ..
        }
    ));
    rig.with("%i, [%r12]", "%i, [m]").finds(Trap);
}

#[test]
fn a_wrong_count_of_bytes_is_named_where_it_is_set() {
    for (expected, difference) in [("[m], 132;", 4), ("[m], 126;", -2)] {
        let rig = stores_asynchronously().with("[m], 128;", expected);
        let finding = rig.finds(Deadlock);
        assert!(
            matches!(finding.fault, Fault::TransactionCount { missing, .. } if missing == difference)
        );
        assert_eq!(finding.sites[0].ptx_line, rig.line_of("expect_tx"));
    }
}

#[test]
fn a_multicast_fills_each_block_of_its_mask() {
    let rig = pairs(&format!(
        "@%p9 mbarrier.arrive.expect_tx.shared.b64 _, [m], 128; {SYNC}
        shl.b32 %r1, %cluster_ctarank, 6; add.u32 %r2, %r1, s; mad.wide.u32 %d1, %r1, 1, %in; mov.b16 %h1, 3;
        @%p9 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%r2], [%d1], 64, [m], %h1;
        {WAIT} ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;"
    ));
    assert_eq!(rig.clean().out(), each(128, |thread| thread % 32));
    rig.with("%h1, 3;", "%h1, 1;").finds(Deadlock);
    rig.with("%h1, 3;", "%h1, 7;").finds(Trap);
}

#[test]
fn a_clusters_scope_covers_its_own_blocks_and_no_others() {
    let rig = pairs(
        "mad.wide.u32 %d1, %clusterid.x, 4, %work; red.relaxed.cluster.global.add.u32 [%d1], 1;",
    );
    assert_eq!(rig.clean().work()[..2], [64, 64]);
    rig.with("relaxed.cluster", "relaxed.cta").finds(Race);
    rig.with("[%d1], 1", "[%work], 1").finds(Race);
}

#[test]
fn a_fence_to_the_cluster_hands_data_over_only_within_it() {
    // Block 0 writes and sets a flag. Block `%r5` waits for the flag, and reads.
    let rig = pairs(
        "mov.u32 %r5, 1; @!%p9 ret; setp.eq.u32 %p1, %b, 0; setp.ne.u32 %p2, %b, %r5;
        @%p1 st.u32 [%work+4], 7; @%p1 fence.acq_rel.cluster; @%p1 st.relaxed.gpu.u32 [%work], 1; @%p2 ret;
        again: ld.relaxed.gpu.u32 %r1, [%work]; setp.eq.u32 %p3, %r1, 0; @%p3 bra again;
        fence.acq_rel.cluster; ld.u32 %r2, [%work+4]; st.u32 [%work+8], %r2;",
    );
    assert_eq!(rig.clean().work()[2], 7);
    rig.with("%r5, 1;", "%r5, 2;").finds(Race);
}

#[test]
fn the_barrier_excuses_threads_that_have_exited_and_no_others() {
    let rig = pairs(&format!("setp.eq.u32 %p1, %r10, 0; @%p1 ret; {SYNC}"));
    rig.clean();
    let finding = rig
        .with(
            "@%p1 ret;",
            &format!("bar.sync 0; @!%p1 bra on; {WAIT} on:"),
        )
        .finds(Deadlock);
    assert!(
        finding
            .sites
            .iter()
            .any(|site| site.role == Role::WaitsForCluster)
    );
    pairs(&format!("barrier.cluster.arrive; {SYNC}")).finds(Trap);
}
