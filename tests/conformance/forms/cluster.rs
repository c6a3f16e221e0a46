//! Clusters: their special registers, and each way into the shared memory of another block.

use crate::form::{Form, Team, custom};

const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Fills 16 bytes of shared memory a lane with the first four inputs, and runs `body`. Then reads
/// those bytes into the first four outputs.
///
/// The body finds in `t0` the rank of the next block, in `t1` the address of its own bytes, and in `t2`
/// that of the same bytes in the next block. Each block has an mbarrier at `shared+1024`, which awaits
/// `bytes` a lane, and `t3` is that of the next.
fn exchange(pattern: &str, signature: &str, bytes: usize, body: &str) -> Vec<Form> {
    let body = format!(
        ".reg .pred first, done;
        setp.eq.u32 first, lane, 0;
        mad.lo.u32 t1, lane, 16, shared; st.shared.v4.b32 [t1], {{i0, i1, i2, i3}};
        st.shared.v4.b32 [t1+512], {{i3, i0, i1, i2}};
        @first mbarrier.init.shared.b64 [shared+1024], 1;
        @first mbarrier.arrive.expect_tx.shared.b64 _, [shared+1024], {};
        mov.u32 t0, %cluster_ctarank; add.u32 t0, t0, 1; and.b32 t0, t0, 7;
        mapa.shared::cluster.u32 t2, t1, t0;
        add.u32 t3, shared, 1024; mapa.shared::cluster.u32 t3, t3, t0;
        fence.proxy.async; {SYNC}
        {body}
        mov.u32 t0, 0;
        again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [shared+1024], 0;
        add.u32 t0, t0, 1; setp.gt.or.u32 done, t0, 1000, done; @!done bra again;
        {SYNC} ld.shared.v4.b32 {{o0, o1, o2, o3}}, [t1];",
        32 * bytes
    );
    custom(pattern, signature, &body)
}

pub fn cluster() -> Vec<Form> {
    const TO_MBARRIER: &str = "mbarrier::complete_tx::bytes";
    const WORDS: &str = "4*b32 < 4*b32";
    const REDUCTIONS: &str =
        "{add.u32,add.s32,min.u32,min.s32,max.u32,max.s32,inc.u32,dec.u32,and.b32,or.b32,xor.b32}";
    let mut forms = Vec::new();
    let names = "%{ctaid,clusterid,nclusterid,cluster_ctaid,cluster_nctaid}.{x,y,z}";
    for names in [names, "%cluster_{ctarank,nctarank}"] {
        forms.extend(custom(names, "b32 < b32", "mov.u32 o0, OP;"));
    }
    forms.extend(custom(
        "%is_explicit_cluster",
        "pred < b32",
        "mov.pred o0, OP;",
    ));
    let mapped = "and.b32 t0, i0, 7; cvta.shared.u64 w0, tile; mapa.u64 w1, w0, t0;";
    forms.extend(custom(
        "getctarank.u64",
        "b32 < b32",
        &format!("{mapped} OP o0, w1;"),
    ));
    forms.extend(custom(
        "getctarank.shared::cluster.u32",
        "b32 b32 < b32",
        "and.b32 t0, i0, 7; mapa.shared::cluster.u32 t1, tile, t0; OP o0, t1; OP o1, shared;",
    ));
    forms.extend(custom(
        "isspacep.{shared,shared::cluster,global}",
        "pred pred < b32",
        &format!("{mapped} OP o0, w0; OP o1, w1;"),
    ));

    forms.extend(exchange(
        "ld.shared::cluster.v4.b32",
        "8*b32 < 4*b32",
        0,
        "OP {o4, o5, o6, o7}, [t2];",
    ));
    forms.extend(exchange(
        "st.shared::cluster.b32",
        WORDS,
        0,
        "OP [t2+4], i0;",
    ));
    forms.extend(exchange(
        "st.b32 generic",
        WORDS,
        0,
        "cvt.u64.u32 w0, t2; cvta.shared::cluster.u64 w0, w0; OP [w0+8], i0;",
    ));
    forms.extend(exchange(
        &format!("atom.relaxed.cluster.shared::cluster.{REDUCTIONS}"),
        "5*b32 < 4*b32",
        0,
        "OP o4, [t2], i1;",
    ));
    forms.extend(exchange(
        "atom.shared::cluster.add.f32",
        "5*b32 < 4*f32",
        0,
        "OP o4, [t2], i1;",
    ));
    let pair = "mov.b64 w0, {i2, i1}; mov.b64 w1, {i0, i3};";
    let stores = [
        ("b32", 4, "i1"),
        ("v2.b32", 8, "{i2, i1}"),
        ("v4.b32", 16, "{i3, i2, i1, i0}"),
        ("b64", 8, "w0"),
        ("v2.b64", 16, "{w0, w1}"),
    ];
    for (ty, bytes, value) in stores {
        let name = format!("st.async.shared::cluster.{TO_MBARRIER}.{ty}");
        forms.extend(exchange(
            &name,
            WORDS,
            bytes,
            &format!("{pair} OP [t2], {value}, [t3];"),
        ));
    }
    for (types, bytes, value) in [(REDUCTIONS, 4, "i1"), ("add.u64", 8, "w0")] {
        let name = format!("red.async.relaxed.cluster.shared::cluster.{TO_MBARRIER}.{types}");
        forms.extend(exchange(
            &name,
            WORDS,
            bytes,
            &format!("{pair} OP [t2], {value}, [t3];"),
        ));
    }
    let between_blocks = format!("async.bulk.shared::cluster.shared::cta.{TO_MBARRIER}");
    for name in [
        format!("cp.{between_blocks}"),
        format!("cp.reduce.{between_blocks}.{REDUCTIONS}"),
        format!("cp.reduce.{between_blocks}.add.u64"),
    ] {
        forms.extend(exchange(
            &name,
            WORDS,
            16,
            "@first OP [t2], [t1+512], 512, [t3];",
        ));
    }
    Team::Cluster.runs(forms)
}
