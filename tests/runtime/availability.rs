//! The instructions that each target has, which the simulator knows with no assembler.

use gputest_sim::{Error, ErrorKind, Program};

fn decode(target: &str, instruction: &str) -> Result<(), Error> {
    let ptx = format!(
        ".version 8.8\n.target {target}\n.address_size 64
        .visible .entry k() {{
            .reg .pred p; .reg .b16 h; .reg .b32 r; .reg .b64 d;
            {instruction};
        }}"
    );
    Program::parse(&ptx)?.decode("k")
}

#[track_caller]
fn assert_refused(target: &str, instruction: &str, kind: ErrorKind, phrase: &str) {
    let error = decode(target, instruction).unwrap_err();
    let form = format!("`{}`", instruction.split(' ').next().unwrap());
    let text = error.to_string();
    assert!(
        error.kind() == kind && text.contains(&form) && text.contains(phrase),
        "{text}"
    );
}

#[test]
fn an_instruction_decodes_from_its_first_architecture_on() {
    for (last_without, first, instruction) in [
        ("sm_70", "sm_75", "tanh.approx.f32 r, r"),
        (
            "sm_70",
            "sm_75",
            "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [r]",
        ),
        ("sm_75", "sm_80", "cp.async.commit_group"),
        ("sm_75", "sm_80", "redux.sync.add.s32 r, r, 1"),
        ("sm_75", "sm_80", "fma.rn.bf16 h, h, h, h"),
        (
            "sm_75",
            "sm_80",
            "mbarrier.arrive.noComplete.shared.b64 d, [r], 2",
        ),
        (
            "sm_75",
            "sm_80",
            "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, r}, {r, r, r, r}, {r, r}, {r, r}",
        ),
        ("sm_80", "sm_86", "min.xorsign.abs.f32 r, r, r"),
        ("sm_87", "sm_89", "cvt.rn.satfinite.e4m3x2.f32 h, r, r"),
        ("sm_89", "sm_90", "add.rn.bf16 h, h, h"),
        ("sm_89", "sm_90", "mbarrier.arrive.shared.b64 d, [r], 2"),
        ("sm_89", "sm_90", "fence.proxy.async"),
        ("sm_89", "sm_90", "mov.u32 r, %cluster_ctaid.x"),
        ("sm_90", "sm_90a", "setmaxnreg.inc.sync.aligned.u32 232"),
    ] {
        assert_eq!(decode(first, instruction), Ok(()));
        assert_eq!(decode("sm_120a", instruction), Ok(()));
        let phrase = format!("needs {first}, and the PTX's target is {last_without}");
        assert_refused(last_without, instruction, ErrorKind::Malformed, &phrase);
    }
}

#[test]
fn only_sm_90a_has_wgmma() {
    for target in ["sm_90", "sm_100a"] {
        assert_refused(
            target,
            "wgmma.fence.sync.aligned",
            ErrorKind::Malformed,
            "needs sm_90a",
        );
    }
}

#[test]
fn blackwells_own_instructions_are_refused_by_name() {
    for instruction in [
        "tcgen05.fence::before_thread_sync",
        "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, d",
        "st.bulk.weak.shared::cta [r], 64, 0",
        "fma.rn.f32x2 d, d, d, d",
        "add.f32.f16 r, h, r",
        "max.f32 r, r, r, r",
        "redux.sync.max.f32 r, r, 1",
        "ld.global.v8.b32 {r, r, r, r, r, r, r, r}, [d]",
        "cvt.rn.satfinite.e2m1x2.f32 h, r, r",
        "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e3m2.e2m1.f32 {r}, {r}, {r}, {r}",
        "cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes [r], [d], [r]",
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2 [r], [d], [r]",
    ] {
        assert_refused(
            "sm_100a",
            instruction,
            ErrorKind::Unsupported,
            "no such card was at hand",
        );
        assert_refused(
            "sm_90a",
            instruction,
            ErrorKind::Malformed,
            "needs Blackwell",
        );
    }
}
