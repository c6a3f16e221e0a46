//! The functions by which atomics and warp reductions combine values.

use super::float_env::{Extremum, FloatEnv, NanRule};
use super::plain::by_halves;
use crate::float::Format;
use crate::ir::AtomicOperator::{self, Add, And, Decrement, Increment, Max, Min, Or, Xor};
use crate::operation::Combine;
use crate::syntax::Type::{self, B32, B64, Bf16, Bf16x2, F16, F16x2, F32, F64, S32, S64, U32, U64};

/// The function of `redux`, or of an atomic in shared memory. It is `None` if the ISA lacks the
/// operator for the type, and for the operators that only replace the value.
pub(crate) fn combine(operator: AtomicOperator, ty: Type) -> Option<Combine> {
    Some(match (operator, ty) {
        (And, B32 | B64) => |old, new| old & new,
        (Or, B32 | B64) => |old, new| old | new,
        (Xor, B32 | B64) => |old, new| old ^ new,
        (Increment, U32) => |old, limit| if old >= limit { 0 } else { old + 1 },
        (Decrement, U32) => |old, limit| {
            let wraps = old == 0 || old > limit;
            if wraps { limit } else { old - 1 }
        },
        (Add, U32 | S32) => |old, new| (old as u32).wrapping_add(new as u32).into(),
        (Add, U64 | S64) => u64::wrapping_add,
        (Min, U32 | U64) => u64::min,
        (Max, U32 | U64) => u64::max,
        (Min, S32) => |old, new| (old as i32).min(new as i32).cast_unsigned().into(),
        (Max, S32) => |old, new| (old as i32).max(new as i32).cast_unsigned().into(),
        (Min, S64) => |old, new| old.cast_signed().min(new.cast_signed()).cast_unsigned(),
        (Max, S64) => |old, new| old.cast_signed().max(new.cast_signed()).cast_unsigned(),

        (Add, F32) => |old, new| FloatEnv::nearest(Format::F32).inlined().add(old, new),
        (Add, F64) => |old, new| FloatEnv::nearest(Format::F64).add(new, old),
        (Add, F16) => |old, new| half(Add, Format::F16, old, new),
        (Min, F16) => |old, new| half(Min, Format::F16, old, new),
        (Max, F16) => |old, new| half(Max, Format::F16, old, new),
        (Add, Bf16) => |old, new| half(Add, Format::BF16, old, new),
        (Min, Bf16) => |old, new| half(Min, Format::BF16, old, new),
        (Max, Bf16) => |old, new| half(Max, Format::BF16, old, new),
        (Add, F16x2) => |old, new| each_half(Add, Format::F16, old, new),
        (Min, F16x2) => |old, new| each_half(Min, Format::F16, old, new),
        (Max, F16x2) => |old, new| each_half(Max, Format::F16, old, new),
        (Add, Bf16x2) => |old, new| each_half(Add, Format::BF16, old, new),
        (Min, Bf16x2) => |old, new| each_half(Min, Format::BF16, old, new),
        (Max, Bf16x2) => |old, new| each_half(Max, Format::BF16, old, new),
        _ => return None,
    })
}

/// As [`combine`], for an atomic in global memory. The adders there flush f32, and pass an f64 NaN
/// without making it quiet.
pub(crate) fn combine_in_global_memory(operator: AtomicOperator, ty: Type) -> Option<Combine> {
    Some(match (operator, ty) {
        (Add, F32) => |old, new| {
            let env = FloatEnv::nearest(Format::F32).flushing();
            env.inlined().add(old, new)
        },
        (Add, F64) => |old, new| {
            if Format::F64.is_nan(new) {
                new
            } else if Format::F64.is_nan(old) {
                old
            } else {
                FloatEnv::nearest(Format::F64).add(old, new)
            }
        },
        _ => return combine(operator, ty),
    })
}

/// As [`combine`], for a bulk reduction. Unlike `red`, it keeps an f32 that is subnormal, as an H100
/// does, unless its tensor map `flushes`. A tensor's integers also take the logical operators.
pub(crate) fn combine_in_bulk(
    operator: AtomicOperator,
    ty: Type,
    flushes: bool,
) -> Option<Combine> {
    match (operator, ty) {
        (And | Or | Xor, U32 | S32 | U64) => combine(operator, B64),
        (Add, S64) => None,
        (Add, F32) if !flushes => combine(operator, ty),
        _ => combine_in_global_memory(operator, ty),
    }
}

/// `Add`, `Min` or `Max` of two f16 or two bf16.
#[inline(never)]
fn half(operator: AtomicOperator, format: Format, old: u64, new: u64) -> u64 {
    let env = FloatEnv::nearest(format);
    match operator {
        Min => env.min_max(old, new, Extremum::Min, NanRule::NumberWins),
        Max => env.min_max(old, new, Extremum::Max, NanRule::NumberWins),
        // Kernels add in hot loops, so each format has its own inlined copy.
        _ if format == Format::F16 => FloatEnv::nearest(Format::F16).inlined().add(old, new),
        _ => FloatEnv::nearest(Format::BF16).inlined().add(old, new),
    }
}

#[inline(never)]
fn each_half(operator: AtomicOperator, format: Format, old: u64, new: u64) -> u64 {
    by_halves([old, new], |[old, new]| half(operator, format, old, new))
}
