//! Instructions that exchange values between the lanes of a warp.

use crate::form::{Form, custom, plain};

pub fn warp() -> Vec<Form> {
    // Segments of 32, 16, 8, 4 or 2 lanes, by warp, encoded as `__shfl_sync` and its relatives do.
    let shuffle = |clamp: u32| {
        format!(
            "rem.u32 t0, block, 5; shr.u32 t0, 32, t0; sub.u32 t0, 32, t0; shl.b32 t0, t0, 8;
            or.b32 t0, t0, {clamp}; OP o0|o1, i0, i1, t0, -1;"
        )
    };
    // Each half of the warp names itself alone.
    let halves = "and.b32 t3, lane, 16; shl.b32 t3, 0xffff, t3;";
    [
        custom("shfl.sync.{down,bfly,idx}.b32", "T pred < T count", &shuffle(31)),
        custom("shfl.sync.up.b32", "T pred < T count", &shuffle(0)),
        custom("shfl.sync.{up,down,bfly,idx}.b32 with any clamp", "T pred < T count T", "OP o0|o1, IN, -1;"),
        custom("vote.sync.ballot.b32", "T < pred", "OP o0, i0, -1;"),
        custom("vote.sync.ballot.b32 by halves", "T < pred", &format!("{halves} OP o0, !i0, t3;")),
        custom(
            "vote.sync.{all,any,uni}.pred by pairs",
            "T < T",
            "and.b32 t3, lane, 30; shl.b32 t3, 3, t3; OP o0, i0, t3;",
        ),
        custom("match.any.sync.{b32,b64}", "b32 < T", "and.TYPE i0, i0, 0x8000000180000001; OP o0, i0, -1;"),
        custom(
            "match.all.sync.{b32,b64} by pairs",
            "b32 pred < T",
            "and.b32 t3, lane, 30; shl.b32 t3, 3, t3; and.TYPE i0, i0, 0x8000000000000001; OP o0|o1, i0, t3;",
        ),
        custom("redux.sync.{add,min,max}.{u32,s32}", "T < T", "OP o0, i0, -1;"),
        custom("redux.sync.{and,or,xor}.b32", "T < T", "and.b32 t3, lane, 28; shl.b32 t3, 15, t3; OP o0, i0, t3;"),
        custom("redux.sync.add.s32 by halves", "T < T", &format!("{halves} OP o0, i0, t3;")),
        custom("activemask.b32", "T < pred", "mov.b32 o0, 0; @i0 OP o0;"),
        custom("elect.sync", "b32 pred < b32", "OP o0|o1, -1;"),
        custom("bar.red.popc.u32", "T < pred", "OP o0, 0, i0;"),
        custom("bar.red.{and,or}.pred", "T < count", ".reg .pred p; setp.gt.u32 p, i0, 0; OP o0, 0, !p;"),
        custom("mov.u32 from lane masks", "6*T < T", &lane_masks()),
        plain("movmatrix.sync.aligned.m8n8.trans.b16", "b32 < b32"),
    ]
    .concat()
}

fn lane_masks() -> String {
    let names = [
        "laneid",
        "lanemask_eq",
        "lanemask_lt",
        "lanemask_le",
        "lanemask_gt",
        "lanemask_ge",
    ];
    names
        .iter()
        .enumerate()
        .map(|(index, name)| format!("OP o{index}, %{name};"))
        .collect()
}
