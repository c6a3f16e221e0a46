//! Where a value can go, by following rows from the operations that write them to those that read
//! them. The order of the operations is ignored, so a value may seem to go further than it can.

use super::function::FunctionFlow;
use super::running::{self, KnownInputs};
use crate::address::Slot;
use crate::ir::{Input, OpKind, Reg};
use crate::mask::LaneMask;

/// Whether an operation does more than compute rows from rows.
fn has_effect(kind: &OpKind) -> bool {
    match kind {
        OpKind::Alu(_) | OpKind::Move { .. } | OpKind::Select { .. } => false,
        OpKind::WarpCollective(_) => false,
        OpKind::Matrix(matrix) => matrix.address.is_some(),
        _ => true,
    }
}

fn is_warp_instruction(kind: &OpKind) -> bool {
    matches!(
        kind,
        OpKind::WarpCollective(_) | OpKind::Matrix(_) | OpKind::Warpgroup(_)
    )
}

/// A function that is called may hold a warp instruction.
fn may_be_warp_instruction(kind: &OpKind) -> bool {
    is_warp_instruction(kind) || matches!(kind, OpKind::Call(_))
}

/// For each row, the lanes in which its value can reach an operation that `is_goal` picks, or can
/// leave the function. `running` gives the lanes that may run each operation; by default, all may.
fn reaching(
    function: &FunctionFlow,
    is_goal: fn(&OpKind) -> bool,
    running: Option<&[LaneMask]>,
) -> Vec<LaneMask> {
    let all_if = |condition| match condition {
        true => LaneMask::ALL,
        false => LaneMask::NONE,
    };
    let mut needed: Vec<_> = function.exposed_rows().into_iter().map(all_if).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for pc in function.pcs().rev() {
            let op = function.op(pc);
            let operands = function.operands(pc);
            let mut lanes =
                all_if(is_goal(&op.kind)) | lanes_of(function, &needed, &operands.writes);
            if is_warp_instruction(&op.kind) {
                lanes = all_if(!lanes.is_empty());
            }
            let mut need = |reg, lanes| {
                let row = &mut needed[function.row(reg)];
                has_changed |= *row | lanes != *row;
                *row |= lanes;
            };
            if let Some(guard) = op.guard {
                need(guard.predicate, lanes);
            }
            let running = running.map_or(LaneMask::ALL, |running| running[function.index(pc)]);
            for &reg in &operands.reads {
                need(reg, lanes & running);
            }
        }
    }
    needed
}

fn lanes_of(function: &FunctionFlow, needed: &[LaneMask], rows: &[Reg]) -> LaneMask {
    let lanes = rows.iter().map(|&reg| needed[function.row(reg)]);
    lanes.fold(LaneMask::NONE, |all, lanes| all | lanes)
}

/// The lanes of one warp that drop what they load at `pc`.
///
/// A compiler deletes a load that no thread uses. So one that is left was made for its own sake,
/// and is idle in no lane.
pub(super) fn idle_lanes(function: &FunctionFlow, pc: usize, input: KnownInputs) -> LaneMask {
    let loaded = &function.operands(pc).writes;
    let by_any = (function.used_by_any_thread).get_or_init(|| reaching(function, has_effect, None));
    if lanes_of(function, by_any, loaded).is_empty() {
        return LaneMask::NONE;
    }
    let running = running::lanes(function, input);
    let needed = reaching(function, has_effect, Some(&running));
    let used = lanes_of(function, &needed, loaded);
    // A lane of a matrix instruction loads for others.
    match function.op(pc).kind {
        OpKind::Matrix(_) | OpKind::Warpgroup(_) if !used.is_empty() => LaneMask::NONE,
        _ => !used,
    }
}

pub(super) fn feeds_warp_instruction(function: &FunctionFlow, pc: usize) -> bool {
    let needed = (function.used_by_warp_instructions)
        .get_or_init(|| reaching(function, may_be_warp_instruction, None));
    !lanes_of(function, needed, &function.operands(pc).writes).is_empty()
}

/// Adds to some rows those that are computed from them.
///
/// An address is set before the loop that advances it, so one pass finds them all.
fn with_derived(function: &FunctionFlow, seeds: &[Reg]) -> Vec<bool> {
    let mut derived = vec![false; function.rows()];
    for &seed in seeds {
        derived[function.row(seed)] = true;
    }
    for pc in function.pcs() {
        let operands = function.operands(pc);
        let is_derived = |&reg: &Reg| derived[function.row(reg)];
        if !has_effect(&function.op(pc).kind) && operands.reads.iter().any(is_derived) {
            for &reg in &operands.writes {
                derived[function.row(reg)] = true;
            }
        }
    }
    derived
}

pub(super) fn reads_math_table(function: &FunctionFlow, pc: usize) -> bool {
    let derived = (function.from_math_tables)
        .get_or_init(|| with_derived(function, &function.executable.math_tables));
    let address = &function.operands(pc).reads;
    address.iter().any(|&reg| derived[function.row(reg)])
}

/// For each row, whether it may hold the high word of a generic address in local memory.
pub(super) fn local_addresses(function: &FunctionFlow) -> Vec<bool> {
    let inputs = &function.executable.inputs;
    let is_local = |&input: &Input| input == Input::Constant(Slot::LOCAL.high_word());
    let mut seeds = Vec::from_iter(inputs.iter().position(is_local).map(Reg::input));
    for pc in function.pcs() {
        if let OpKind::LocalAddress { to, .. } = function.op(pc).kind {
            seeds.push(to.plus(1));
        }
    }
    with_derived(function, &seeds)
}
