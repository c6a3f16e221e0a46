//! `atom` and `red`.

use std::ops::RangeInclusive;

use super::builder::Builder;
use super::bulk_copy::from_registers;
use super::qualifiers::{OPERATORS, atomic_semantics, vector_width, without_hints};
use super::rows::RowList;
use crate::error::Result;
use crate::ir::{Atomic, AtomicOperator, OpKind, Update};
use crate::isa;
use crate::memory_model::Direction::{Read, Write};
use crate::syntax::{Instruction, Modifiers, Type};

/// The bytes that one lane's atomic may update.
const SIZES: RangeInclusive<usize> = 2..=16;

/// The result is `None` if the ISA lacks the operator for the type.
fn update(operator: AtomicOperator, ty: Type) -> Option<Update> {
    Some(match operator {
        AtomicOperator::CompareAndSwap => Update::CompareAndSwap,
        AtomicOperator::Exchange => Update::Exchange,
        _ => Update::Combine {
            shared: isa::combine(operator, ty)?,
            global: isa::combine_in_global_memory(operator, ty)?,
        },
    })
}

pub(super) fn atomic<'s>(
    builder: &mut Builder<'s>,
    instruction: &Instruction<'s>,
    modifiers: &mut Modifiers<'s>,
) -> Result<()> {
    let instruction = without_hints(instruction, modifiers);
    if instruction.opcode() == "red" && modifiers.flag("async") {
        return from_registers(builder, &instruction, modifiers);
    }
    let operator = modifiers
        .choice(OPERATORS)
        .ok_or_else(|| instruction.unsupported())?;
    let semantics = atomic_semantics(modifiers);
    let space = modifiers.space();
    let width = vector_width(modifiers);
    let ty = modifiers.ty()?;
    if matches!(ty, Type::F16 | Type::F16x2 | Type::Bf16 | Type::Bf16x2) {
        modifiers.flag("noftz");
    }
    let update = match update(operator, ty) {
        Some(update) if SIZES.contains(&(ty.bytes() * width)) => update,
        _ => return Err(instruction.unsupported()),
    };

    let (results, sources) = match instruction.operands {
        [result, sources @ ..] if instruction.opcode() == "atom" => {
            (builder.vector(result, ty, width, Write)?, sources)
        }
        sources => (RowList::default(), sources),
    };
    let compares = operator == AtomicOperator::CompareAndSwap;
    let (target, expected, value) = match sources {
        [target, expected, value] if compares => {
            (target, builder.vector(expected, ty, width, Read)?, value)
        }
        [target, value] if !compares => (target, RowList::default(), value),
        _ => return Err(instruction.wrong_operand_count()),
    };
    let address = builder.address(target, space)?;
    let operands = builder.vector(value, ty, width, Read)?;
    builder.emit(OpKind::Atomic(Box::new(Atomic {
        address,
        semantics,
        operator,
        update,
        ty,
        results: results.to_vec(),
        // This is set once the whole function has been decoded.
        result_is_read: false,
        operands: operands.to_vec(),
        expected: expected.to_vec(),
    })));
    Ok(())
}
