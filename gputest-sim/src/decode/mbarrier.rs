//! `mbarrier`.
//!
//! The state that an arrival returns has the phase in its low word, so that it serves as a parity
//! too, and the count of pending arrivals in its high word.

use super::builder::Builder;
use super::qualifiers::{memory_order, scope};
use super::rows::RowList;
use crate::error::Result;
use crate::ir::{Mbarrier, MbarrierKind, OpKind, Reg};
use crate::memory_model::MemoryOrder;
use crate::syntax::{Instruction, Modifiers, Operand, Space, Type};

const ACTIONS: &[&str] = &[
    "init",
    "inval",
    "arrive",
    "arrive_drop",
    "expect_tx",
    "complete_tx",
    "test_wait",
    "try_wait",
    "pending_count",
];

pub(super) fn mbarrier<'s>(
    builder: &mut Builder<'s>,
    instruction: &Instruction<'s>,
    modifiers: &mut Modifiers<'s>,
) -> Result<()> {
    let action = modifiers.one_of(ACTIONS);
    let action = action.ok_or_else(|| instruction.unsupported())?;
    modifiers.require_all(&["b64"])?;
    let mut results = RowList::default();
    let (kind, address, operand) = match (action, instruction.operands) {
        ("init", [address, count]) => (MbarrierKind::Init, address, Some(count)),
        ("inval", [address]) => (MbarrierKind::Invalidate, address, None),
        ("expect_tx", [address, bytes]) => (MbarrierKind::ExpectBytes, address, Some(bytes)),
        ("complete_tx", [address, bytes]) => (MbarrierKind::CompleteBytes, address, Some(bytes)),
        ("arrive" | "arrive_drop", [state, address, count @ ..]) if count.len() < 2 => {
            modifiers.flag("noComplete");
            let kind = MbarrierKind::Arrive {
                drops: action == "arrive_drop",
                expects_bytes: modifiers.flag("expect_tx"),
            };
            results = builder.destination(state, Type::B64)?;
            (kind, address, count.first())
        }
        ("test_wait" | "try_wait", [done, address, phase] | [done, address, phase, _]) => {
            modifiers.flag("parity");
            results = builder.destination(done, Type::Pred)?;
            (MbarrierKind::Test, address, Some(phase))
        }
        ("pending_count", [count, state]) => {
            let count = builder.destination(count, Type::U32)?;
            let state = builder.source(state, Type::B64)?;
            builder.emit_copy(&count, &state[1..]);
            return Ok(());
        }
        _ => return Err(instruction.wrong_operand_count()),
    };
    emit_mbarrier(builder, modifiers, kind, address, operand, &results)
}

/// Takes the order, the scope and the space, and emits the operation. An `operand` that is left out
/// is a count of one.
#[inline(never)]
pub(super) fn emit_mbarrier<'s>(
    builder: &mut Builder<'s>,
    modifiers: &mut Modifiers<'s>,
    kind: MbarrierKind,
    address: &Operand<'s>,
    operand: Option<&Operand<'s>>,
    results: &[Reg],
) -> Result<()> {
    let is_relaxed = memory_order(modifiers) == Some(MemoryOrder::Relaxed);
    // The race detector takes it to be the cluster, whatever it says.
    scope(modifiers);
    let space = modifiers.space();
    if !matches!(space, Space::Shared | Space::ClusterShared | Space::Generic) {
        return Err(modifiers.unsupported());
    }
    let mbarrier = Mbarrier {
        kind,
        address: builder.address(address, space)?,
        operand: match operand {
            Some(operand) => builder.source_row(operand, Type::U32)?,
            None => builder.constant(1),
        },
        results: results.to_vec(),
        is_relaxed,
    };
    builder.emit(OpKind::Mbarrier(Box::new(mbarrier)));
    Ok(())
}
