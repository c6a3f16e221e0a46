//! The ALU instructions, which compute a value in each lane from that lane's registers.
//!
//! Each family of opcodes has a decoder, which turns any of its types and modifiers into a function
//! of one lane. That is the *plain* version of a form, and it defines what the form means. The
//! forms that dominate real kernels also have a *vectorised* version in `vector`, which replaces
//! the plain one except in the reference mode.

mod approximate;
mod atomic;
mod bits;
mod compare;
mod convert;
mod decoder;
mod float_env;
mod floating;
mod int_format;
mod integer;
mod plain;
mod vector;
mod video;

#[cfg(test)]
mod tests;

pub(crate) use atomic::{combine, combine_in_bulk, combine_in_global_memory};
pub(crate) use float_env::{FloatEnv, ROUNDINGS};

use self::decoder::{AluDecoder, FloatType};
use crate::error::Result;
use crate::mode::Mode;
use crate::operation::AluOperation;
use crate::syntax::{Instruction, Type};

/// The decoder of some related opcodes.
type Family = for<'a> fn(&mut AluDecoder<'a>) -> Result<AluOperation<'a>>;

/// Decodes an ALU instruction, or returns `None` if the opcode is of another kind.
pub(crate) fn decode<'a>(
    instruction: &Instruction<'a>,
    mode: Mode,
) -> Option<Result<AluOperation<'a>>> {
    let mut decoder = AluDecoder::new(instruction);
    let mut decoded = family(&decoder)?(&mut decoder);
    if let Ok(operation) = &mut decoded
        && mode == Mode::Fast
        && let Some(vectorised) = vector::compute(instruction.form)
        // The plain version may have more operands, as when `setp` gives the complement too.
        && vectorised.has_rows_of(&operation.compute)
    {
        operation.compute = vectorised;
    }
    Some(decoded)
}

fn family(decoder: &AluDecoder<'_>) -> Option<Family> {
    let has = |modifier| decoder.modifiers.contains(modifier);
    let first_type = decoder.modifiers.clone().take(Type::parse);
    let is_float = first_type.and_then(FloatType::of).is_some();
    Some(match decoder.opcode {
        "div" | "rcp" | "sqrt" if has("approx") || has("full") => approximate::decode,
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => approximate::decode,
        "add" | "sub" | "mul" | "mad" | "div" if is_float => floating::arithmetic,
        "fma" | "rcp" | "sqrt" => floating::arithmetic,
        "abs" | "neg" if is_float => floating::sign,
        "min" | "max" if is_float => floating::min_max,
        "copysign" => floating::copysign,
        "testp" => floating::testp,
        "add" | "sub" | "mad" if has("cc") => integer::with_carry,
        "addc" | "subc" | "madc" => integer::with_carry,
        "add" | "sub" | "div" | "rem" | "min" | "max" => integer::binary,
        "mul" | "mad" | "mul24" | "mad24" => integer::multiply,
        "abs" | "neg" => integer::sign,
        "sad" => integer::sad,
        "dp4a" | "dp2a" => integer::dot_product,
        "and" | "or" | "xor" | "not" | "cnot" => bits::logic,
        "lop3" => bits::lop3,
        "shl" | "shr" => bits::shift,
        "shf" => bits::funnel_shift,
        "popc" | "clz" | "brev" => bits::count_or_reverse,
        "bfind" => bits::bfind,
        "fns" => bits::fns,
        "bfe" => bits::bfe,
        "bfi" => bits::bfi,
        "bmsk" => bits::bmsk,
        "szext" => bits::szext,
        "prmt" => bits::prmt,
        "setp" => compare::setp,
        "set" => compare::set,
        "slct" => compare::slct,
        "cvt" if has("pack") => convert::pack,
        "cvt" => convert::cvt,
        opcode if video::is_opcode(opcode) => video::decode,
        _ => return None,
    })
}
