//! Proxy fences, and tensor maps that a kernel makes.

use gputest_sim::FindingKind::{
    OutOfBounds, ProxyFence, ReadOnlyWrite, Trap, UnawaitedCopy, Undefined, Unfenced,
};

use crate::rig::{Rig, each, kernel};

const FIRST: &str = ".shared .align 8 .b64 m; setp.eq.u32 %p9, %t, 0; @%p9 mbarrier.init.shared.b64 [m], 1; bar.sync 0;";
const EXPECT: &str = "@%p9 mbarrier.arrive.expect_tx.shared.b64 _, [m], 256;";
const WAIT: &str = "again: mbarrier.try_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra again;";
const LOAD: &str = "@%p9 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";
const AWAIT_STORE: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;";

/// Two warps fill shared memory, and the first thread stores it.
fn stores_after(order: &str) -> Rig {
    let body = format!(
        "{FIRST}
        st.shared.u32 [%s], %t;
        {order}
        @%p9 cp.async.bulk.global.shared::cta.bulk_group [%out], [s], 256;
        {AWAIT_STORE}"
    );
    kernel(1, 64, &body)
}

#[test]
fn a_fence_may_stand_anywhere_between_a_write_and_its_copy() {
    for order in [
        "fence.proxy.async; bar.sync 0;",
        "bar.sync 0; @%p9 fence.proxy.async.shared::cta;",
        "bar.sync 0; setp.eq.u32 %p2, %t, 40; @%p2 fence.proxy.async; bar.sync 0;",
    ] {
        assert_eq!(stores_after(order).clean().out(), each(64, |thread| thread));
    }
}

#[test]
fn a_fence_off_that_chain_does_not_count() {
    for order in [
        "bar.sync 0;",
        "@%p9 fence.proxy.async; bar.sync 0;",
        "bar.sync 0; @!%p9 fence.proxy.async;",
        "fence.proxy.async.global; bar.sync 0;",
        "fence.acq_rel.gpu; bar.sync 0;",
    ] {
        let rig = stores_after(order);
        let lines = rig
            .finds(ProxyFence)
            .sites
            .into_iter()
            .map(|site| site.ptx_line);
        assert_eq!(
            Vec::from_iter(lines),
            [rig.line_of("bulk_group [%out]"), rig.line_of("st.shared")],
            "{order}"
        );
    }
    stores_after("bar.sync 0;")
        .with("st.shared.u32", "fence.proxy.async; st.shared.u32")
        .finds(ProxyFence);
}

#[test]
fn a_fence_is_not_lost_among_many_later_ones() {
    let many = "mov.u32 %r1, 0; more: @!%p9 fence.proxy.async; add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, 300; @%p2 bra more;";
    stores_after(&format!("fence.proxy.async; bar.sync 0; {many}")).clean();
}

#[test]
fn a_block_that_exits_under_its_own_bulk_store_warns() {
    let rig = stores_after("fence.proxy.async; bar.sync 0;")
        .with(AWAIT_STORE, "cp.async.bulk.commit_group;");
    assert_eq!(
        rig.finds(UnawaitedCopy).sites[0].ptx_line,
        rig.line_of("bulk_group [%out]")
    );
}

#[test]
fn global_memory_needs_a_fence_of_its_own() {
    let body = format!(
        "{FIRST} mad.wide.u32 %d1, %t, 4, %work; st.u32 [%d1], %t; fence.proxy.async.global; bar.sync 0;
        {EXPECT} {LOAD} [s], [%work], 256, [m]; {WAIT} ld.shared.u32 %r1, [%s]; st.u32 [%own], %r1;"
    );
    let rig = kernel(1, 64, &body);
    assert_eq!(rig.clean().out(), each(64, |thread| thread));
    rig.with("async.global;", "async.shared::cta;")
        .finds(ProxyFence);
}

#[test]
fn a_copy_over_what_threads_have_read_warns_without_a_fence() {
    let body = format!(
        "{FIRST} st.shared.u32 [%s], 1; fence.proxy.async; ld.shared.u32 %r1, [%s]; /* read */ fence.proxy.async; bar.sync 0;
        {EXPECT} {LOAD} [s], [%in], 256, [m]; {WAIT} st.u32 [%own], %r1;"
    );
    let rig = kernel(1, 64, &body);
    rig.clean();
    assert_eq!(
        rig.with("/* read */ fence.proxy.async;", "").run().kinds(),
        [Unfenced]
    );
}

#[test]
fn a_copy_over_what_threads_have_written_warns_without_a_fence() {
    let body = format!(
        "{FIRST} st.shared.u32 [%s], 1; bar.sync 0; {EXPECT} {LOAD} [s], [%in], 256, [m]; {WAIT}"
    );
    assert_eq!(kernel(1, 64, &body).run().kinds(), [Unfenced]);
}

const ACQUIRE: &str = "fence.proxy.tensormap::generic.acquire.gpu [%work], 128;";

/// A warp makes a map of the first 100 words of `%in`, and loads the 64 from the 60th on.
fn loads_through_its_own_map() -> Rig {
    let replace = |field: &str, operands: &str| {
        format!(
            "@%p9 tensormap.replace.tile.{} [s], {operands};",
            field.replace('.', ".shared::cta.b1024.")
        )
    };
    let fields = [
        replace("global_address.b64", "%in"),
        replace("box_dim.b32", "0, 64"),
        replace("global_dim.b32", "0, 100"),
        replace("element_stride.b32", "0, 1"),
        replace("elemtype.b32", "2"),
    ];
    let body = format!(
        ".shared .align 128 .b8 tile[256]; {FIRST} st.shared.u32 [%s], 0; bar.warp.sync -1; {}
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%work], [s], 128;
        {ACQUIRE} {EXPECT}
        @%p9 cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%work, {{60}}], [m];
        {WAIT} mad.lo.u32 %r1, %t, 8, tile; ld.shared.u32 %r2, [%r1]; st.u32 [%own], %r2;",
        fields.concat()
    );
    kernel(1, 32, &body)
}

#[test]
fn a_map_that_a_kernel_writes_must_be_acquired() {
    let rig = loads_through_its_own_map();
    assert_eq!(
        rig.clean().out(),
        each(32, |thread| if thread < 20 { 60 + 2 * thread } else { 0 })
    );
    rig.with(ACQUIRE, "fence.proxy.async;").finds(ProxyFence);
}

#[test]
fn a_tensor_copy_is_held_to_its_buffers() {
    let rig = loads_through_its_own_map();
    rig.with("0, 100;", "0, 2000;")
        .with("{60}", "{1000}")
        .finds(OutOfBounds);
    rig.with("tile[256]", "tile[128]").finds(OutOfBounds);
    let store = format!(
        "@%p9 cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%work, {{0}}], [tile]; {AWAIT_STORE}"
    );
    rig.with("st.u32 [%own], %r2;", &store).finds(ReadOnlyWrite);
}

#[test]
fn a_map_that_is_garbage_or_misplaced_is_named() {
    let rig = loads_through_its_own_map();
    rig.with("st.shared.u32 [%s], 0;", "").finds(Undefined);
    let cause = |rig: Rig| rig.finds(Trap).fault.to_string();
    let in_shared = rig
        .with("[%work, {60}]", "[%d5, {60}]")
        .with(ACQUIRE, "cvta.shared.u64 %d5, s;");
    assert!(cause(in_shared).contains("__grid_constant__"));
    assert!(cause(rig.with("[%work, {60}]", "[%work+16, {60}]")).contains("multiple of 64"));
    assert!(cause(rig.with("[tile], [%work", "[tile+16], [%work")).contains("128"));
}
