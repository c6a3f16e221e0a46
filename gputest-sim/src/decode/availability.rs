//! Which architectures have each instruction, from the ISA's "Target ISA Notes".
//!
//! The assembler knows this too, but a machine that runs committed PTX may have none. Needs older than
//! sm_53 are left out, and so is the `.version` that introduced a form.

use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::syntax::{Instruction, Operand};

/// The first architecture of the generation that the simulator has not been checked against.
const BLACKWELL: u32 = 100;

const BF16: &str = "bf16|bf16x2";
const HALVES: &str = "f16|f16x2|bf16|bf16x2";
const FP8: &str = "e4m3|e5m2";

/// An instruction that has one of the modifiers of each of the groups needs this architecture.
type Rule = (u32, &'static [&'static str]);

/// The rules of an opcode. Modifiers in a group are parted by `|`, and `name*` is any that starts so.
#[rustfmt::skip]
fn rules(opcode: &str) -> &'static [Rule] {
    match opcode {
        "add" | "sub" | "mul" => &[
            (53, &[HALVES]), (90, &["bf16|bf16x2|u16x2|s16x2"]), (BLACKWELL, &["f32x2"]), (BLACKWELL, &["f32", HALVES]),
        ],
        "fma" => &[
            (53, &[HALVES]), (80, &["relu|bf16|bf16x2"]), (90, &["oob"]), (BLACKWELL, &["f32x2"]), (BLACKWELL, &["f32", HALVES]),
        ],
        "neg" | "abs" => &[(53, &[HALVES]), (80, &[BF16])],
        "min" | "max" => &[(80, &["NaN"]), (80, &[HALVES]), (86, &["xorsign"]), (90, &["relu|u16x2|s16x2"])],
        "set" | "setp" => &[(53, &[HALVES]), (90, &[BF16])],
        "tanh" => &[(75, &[]), (90, &[BF16])],
        "ex2" => &[(75, &[HALVES]), (90, &[BF16])],
        "dp2a" | "dp4a" => &[(61, &[])],
        "cvt" => &[
            (70, &["satfinite"]), (72, &["pack"]), (75, &["pack", "u4|s4|u2|s2"]),
            (80, &["relu|f16x2|bf16|bf16x2|tf32"]), (89, &["e4m3x2|e5m2x2"]),
            (90, &["bf16", "f16|f64|u8|s8|u16|s16|u32|s32|u64|s64"]), (90, &["tf32", "rn|rz"]),
            (BLACKWELL, &["tf32", "rn|rz", "satfinite"]), (BLACKWELL, &["e4m3x2|e5m2x2", "bf16x2"]),
            (BLACKWELL, &["rs|e2m*|e3m2*|ue8m0x2|s2f6x2"]),
        ],
        "ld" | "st" => &[
            (70, &["relaxed|acquire|release|b128|L1::*"]), (75, &["L2::64B|L2::128B"]), (80, &["L2::256B|L2::cache_hint"]),
            (90, &["cluster|shared::cluster|async"]),
            (BLACKWELL, &["bulk|L2::evict*"]), (BLACKWELL, &["async", "release|global"]),
            (BLACKWELL, &["v8", "b32|u32|s32|f32"]), (BLACKWELL, &["v4", "b64|u64|s64|f64", "global"]),
        ],
        "atom" | "red" => &[
            (60, &["f64|f16x2|cta|gpu|sys"]), (70, &["f16|b16|relaxed|acquire|release|acq_rel"]), (80, &["L2::cache_hint"]),
            (90, &["cluster|shared::cluster|async|bf16|bf16x2|b128|v2|v4|v8"]), (BLACKWELL, &["async", "release|global"]),
        ],
        "cp" => &[
            (80, &[]), (90, &["bulk"]),
            (BLACKWELL, &["cp_mask|tile::gather4|tile::scatter4|im2col::w*|cta_group*"]),
        ],
        "multimem" => &[(90, &[]), (BLACKWELL, &["e4m3*|e5m2*|acc::f16|cp_mask"])],
        "prefetch" => &[(80, &["L2::evict*"]), (90, &["tensormap"])],
        "cvta" | "isspacep" => &[(70, &["param*"]), (90, &["shared::cluster"])],
        "bar" | "barrier" => &[(90, &["cluster"])],
        // The ISA gives `.acquire` and `.release` to sm_90, but the assembler takes them earlier.
        "fence" => &[(70, &[]), (90, &["cluster|async|async::*|tensormap::*"])],
        "mbarrier" => &[(80, &[]), (90, &["expect_tx|complete_tx|try_wait|cluster|shared::cluster|relaxed"])],
        "redux" => &[(80, &[]), (BLACKWELL, &["f32"])],
        "wmma" => &[(70, &[]), (72, &["s8|u8|s32"]), (75, &["m8n8k32|m8n8k128"]), (80, &["f64|bf16|m16n16k8|and"])],
        "mma" => &[
            (70, &[]), (75, &["m16n8k8|m8n8k16|m8n8k32|m8n8k128"]),
            (80, &["sp*|f64|bf16|tf32|and|m16n8k16|m16n8k32|m16n8k64|m16n8k128|m16n8k256"]),
            (89, &[FP8]), (90, &["f64", "m16n8*"]),
            (BLACKWELL, &["kind::*|block_scale|e2m1|e2m3|e3m2"]), (BLACKWELL, &["sp*", FP8, "m16n8k32|f16"]),
        ],
        "ldmatrix" => &[(75, &[]), (BLACKWELL, &["m16n16|m8n16|b8*"])],
        "stmatrix" => &[(90, &[]), (BLACKWELL, &["m16n8|b8"])],
        "tensormap" => &[(90, &[]), (BLACKWELL, &["swizzle_atomicity"])],
        "lop3" => &[(70, &["and|or"])],
        "bmsk" | "match" | "nanosleep" | "szext" => &[(70, &[])],
        "movmatrix" => &[(75, &[])],
        "applypriority" | "createpolicy" | "discard" => &[(80, &[])],
        "elect" | "getctarank" | "griddepcontrol" | "mapa" | "setmaxnreg" | "wgmma" => &[(90, &[])],
        "clusterlaunchcontrol" | "tcgen05" => &[(BLACKWELL, &[])],
        _ => &[],
    }
}

/// Whether a form has one of a group's modifiers.
#[inline(never)]
fn has(form: &str, group: &str) -> bool {
    group.split('|').any(|wanted| {
        let mut modifiers = form.split('.').skip(1);
        match wanted.strip_suffix('*') {
            Some(start) => modifiers.any(|modifier| modifier.starts_with(start)),
            None => modifiers.any(|modifier| modifier == wanted),
        }
    })
}

/// The architecture that an instruction needs for its operands, or for the order of its types.
fn needed_by_operands(instruction: &Instruction<'_>) -> u32 {
    const OF_CLUSTERS: [&str; 6] = [
        "%clusterid",
        "%nclusterid",
        "%cluster_ctaid",
        "%cluster_nctaid",
        "%cluster_ctarank",
        "%cluster_nctarank",
    ];
    let form = instruction.form;
    match (instruction.opcode(), instruction.operands) {
        ("min" | "max", [_, _, _, _]) => BLACKWELL,
        ("mbarrier", [_, _, _count])
            if has(form, "arrive|arrive_drop") && !has(form, "noComplete") =>
        {
            90
        }
        ("cvt", _)
            if form.ends_with(".bf16.bf16") || form.ends_with(".bf16") && has(form, "ftz") =>
        {
            90
        }
        ("mov" | "cvt", [_, Operand::Name(source)]) => {
            match source.split('.').next().unwrap_or(source) {
                "%is_explicit_cluster" | "%aggr_smem_size" => 90,
                name if OF_CLUSTERS.contains(&name) => 90,
                name if name.starts_with("%reserved_smem_offset") => 80,
                _ => 0,
            }
        }
        _ => 0,
    }
}

/// Refuses an instruction that `target` lacks, and one that only Blackwell has.
pub(super) fn check(instruction: &Instruction<'_>, target: Arch) -> Result<()> {
    let form = instruction.form;
    let mut needed = needed_by_operands(instruction);
    for &(sm, groups) in rules(instruction.opcode()) {
        // A rule that the target meets cannot refuse anything.
        if sm > needed.max(target.sm().min(BLACKWELL - 1))
            && groups.iter().all(|group| has(form, group))
        {
            needed = sm;
        }
    }
    let is_specific = target != target.card();
    let lacks = match instruction.opcode() {
        _ if needed == BLACKWELL && target.sm() >= BLACKWELL => {
            return Err(Error::unsupported(format!(
                "only Blackwell has the instruction `{form}`, and the simulator refuses it because no \
                 such card was at hand to check it. Give the test `requires_gpu`"
            )));
        }
        _ if needed == BLACKWELL => "Blackwell (sm_100 or later)".to_owned(),
        "wgmma" if !is_specific || target.sm() != 90 => "sm_90a".to_owned(),
        "setmaxnreg" if !is_specific => "sm_90a".to_owned(),
        "tensormap" if !is_specific && has(form, "replace") => "sm_90a".to_owned(),
        _ if needed > target.sm() => format!("sm_{needed}"),
        _ => return Ok(()),
    };
    Err(instruction.malformed(&format!("needs {lacks}, and the PTX's target is {target}")))
}
