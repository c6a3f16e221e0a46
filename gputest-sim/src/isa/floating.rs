//! The exactly rounded float instructions, in every precision.

use std::num::FpCategory::{self, Infinite, Nan, Normal, Subnormal, Zero};

use super::decoder::AluDecoder;
use super::float_env::{Clamp, Extremum, NEAREST_ONLY, NanRule, ROUNDINGS, propagate_nan};
use crate::error::Result;
use crate::float::{Format, Rounding};
use crate::operation::{AluOperation, TaintFlow};
use crate::syntax::Type;
use crate::tensor_map::FILL_NAN;

const F32_AND_F64: &[Type] = &[Type::F32, Type::F64];

/// Decodes `add`, `sub`, `mul`, `fma`, `mad`, `div`, `rcp` and `sqrt`.
pub(super) fn arithmetic<'a>(decoder: &mut AluDecoder<'a>) -> Result<AluOperation<'a>> {
    let opcode = decoder.opcode;
    let float = decoder.float_type()?;
    let is_basic = matches!(opcode, "add" | "sub" | "mul");
    let is_fma = opcode == "fma";
    decoder.ensure(is_basic || is_fma || !float.is_half())?;

    let roundings = if float.is_half() {
        NEAREST_ONLY
    } else {
        ROUNDINGS
    };
    let default = is_basic.then_some(Rounding::NearestEven);
    let rounding = decoder.modifiers.choice(roundings).or(default);
    let mut env = decoder.nearest_env(float);
    env.rounding = decoder.require(rounding)?;
    let can_saturate = float.can_flush() && (is_basic || is_fma || opcode == "mad");
    if decoder.flag_if(can_saturate, "sat") {
        env.clamp = Clamp::Unit;
    } else if decoder.flag_if(float.is_half() && is_fma, "relu") {
        env.clamp = Clamp::Positive;
    }

    let ty = float.ty;
    if decoder.flag_if(float.is_half() && is_fma, "oob") {
        // This is the NaN that a tensor copy gives for an element outside its tensor.
        let is_outside = |bits: u64| bits as u16 & 0x7fff == FILL_NAN;
        return decoder.finish_elementwise(ty, 3, move |[a, b, c, ..]| {
            match is_outside(a) || is_outside(b) {
                true => 0,
                false => env.fma(a, b, c),
            }
        });
    }
    match opcode {
        "add" => decoder.finish_elementwise(ty, 2, move |[a, b, ..]| env.add(a, b)),
        "sub" => decoder.finish_elementwise(ty, 2, move |[a, b, ..]| env.sub(a, b)),
        "mul" => decoder.finish_elementwise(ty, 2, move |[a, b, ..]| env.mul(a, b)),
        "div" => decoder.finish_elementwise(ty, 2, move |[a, b, ..]| env.div(a, b)),
        "rcp" => decoder.finish_elementwise(ty, 1, move |[a, ..]| env.div(env.write(1.0), a)),
        "sqrt" => decoder.finish_elementwise(ty, 1, move |[a, ..]| env.sqrt(a)),
        _ => decoder.finish_elementwise(ty, 3, move |[a, b, c, ..]| env.fma(a, b, c)),
    }
}

/// Decodes `abs` and `neg`. They are arithmetic, so they give a NaN as other arithmetic does, and
/// leave its sign alone.
pub(super) fn sign<'a>(decoder: &mut AluDecoder<'a>) -> Result<AluOperation<'a>> {
    let negates = decoder.opcode == "neg";
    let float = decoder.float_type()?;
    let env = decoder.nearest_env(float);
    decoder.finish_elementwise(float.ty, 1, move |[a, ..]| {
        let value = env.read(a);
        let result = if negates { -value } else { value.abs() };
        if env.format == Format::F64 {
            propagate_nan([a], result)
        } else {
            env.write(result)
        }
    })
}

/// Decodes `min` and `max`.
pub(super) fn min_max<'a>(decoder: &mut AluDecoder<'a>) -> Result<AluOperation<'a>> {
    let extremum = match decoder.opcode {
        "max" => Extremum::Max,
        _ => Extremum::Min,
    };
    let float = decoder.float_type()?;
    let env = decoder.nearest_env(float);
    let is_narrow = float.format != Format::F64;
    let nan_rule = if decoder.flag_if(is_narrow, "NaN") {
        NanRule::NanWins
    } else {
        NanRule::NumberWins
    };
    // `.xorsign.abs` compares magnitudes, and gives the result the product of the signs.
    let by_magnitude = decoder.flag_if(is_narrow, "xorsign");
    let has_abs = decoder.flag_if(by_magnitude, "abs");
    decoder.ensure(by_magnitude == has_abs)?;

    let sign = u64::from(by_magnitude) * float.format.sign_bit();
    decoder.finish_elementwise(float.ty, 2, move |[a, b, ..]| {
        let result = env.min_max(a & !sign, b & !sign, extremum, nan_rule);
        if env.format.is_nan(result) {
            result
        } else {
            result | (a ^ b) & sign
        }
    })
}

pub(super) fn copysign<'a>(decoder: &mut AluDecoder<'a>) -> Result<AluOperation<'a>> {
    let ty = decoder.ty(&[F32_AND_F64])?;
    let sign = 1 << (ty.bits() - 1);
    decoder.finish(ty, &[ty; 2], TaintFlow::Bits, move |[a, b, ..]| {
        a & sign | b & !sign
    })
}

pub(super) fn testp<'a>(decoder: &mut AluDecoder<'a>) -> Result<AluOperation<'a>> {
    let ty = decoder.ty(&[F32_AND_F64])?;
    let accepted = decoder.choice::<&[FpCategory]>(&[
        ("finite", &[Zero, Subnormal, Normal]),
        ("infinite", &[Infinite]),
        ("number", &[Zero, Subnormal, Normal, Infinite]),
        ("notanumber", &[Nan]),
        ("normal", &[Zero, Normal]),
        ("subnormal", &[Subnormal]),
    ])?;
    decoder.finish(Type::Pred, &[ty], TaintFlow::Any, move |[a, ..]| {
        let category = if ty == Type::F32 {
            f32::from_bits(a as u32).classify()
        } else {
            f64::from_bits(a).classify()
        };
        accepted.contains(&category).into()
    })
}
