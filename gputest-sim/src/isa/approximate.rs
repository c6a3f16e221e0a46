//! The approximate instructions.

use super::decoder::Decoder;
use super::real::{Real, propagate};
use crate::error::Result;
use crate::float::Format;
use crate::operation::Operation;

pub(super) fn decode<'a>(mut decoder: Decoder<'_, 'a>) -> Result<Operation<'a>> {
    let (opcode, floats) = (decoder.opcode, decoder.floats()?);
    let full_range = decoder.flag_if(opcode == "div", "full");
    if !full_range {
        decoder.choice(&[("approx", ())])?;
    }
    let real = Real::nearest(floats.format).flushing(decoder.flag_if(opcode != "tanh", "ftz"));
    let function: fn(f64) -> f64 = match opcode {
        "div" | "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsqrt" => |value| value.sqrt().recip(),
        "sin" => libm::sin,
        "cos" => libm::cos,
        "lg2" => libm::log2,
        "ex2" => libm::exp2,
        _ => libm::tanh,
    };
    match (opcode, floats.format, real.flushes) {
        ("div", Format::F32, _) if full_range => decoder.finish_floats(floats, 2, move |[a, b, ..]| real.div(a, b)),
        ("div", Format::F32, _) => decoder.finish_floats(floats, 2, move |[a, b, ..]| {
            let divisor = real.read(b);
            if divisor.abs() > 2f64.powi(126) {
                real.write(real.read(a) * 0f64.copysign(divisor))
            } else {
                real.div(a, b)
            }
        }),
        ("rcp" | "rsqrt", Format::F64, true) => decoder.finish_floats(floats, 1, move |[a, ..]| {
            const UPPER: u64 = !0 << 32;
            let result = function(real.read(a & UPPER));
            UPPER & if result.is_nan() { Format::F64.nan_bits() } else { real.write(result) }
        }),
        ("rsqrt", Format::F64, false) => {
            decoder.finish_floats(floats, 1, move |[a, ..]| propagate([a], function(real.read(a))))
        }
        (_, Format::F32, _)
        | ("ex2", Format::F16, false)
        | ("ex2", Format::BF16, true)
        | ("tanh", Format::F16 | Format::BF16, _) => {
            decoder.finish_floats(floats, 1, move |[a, ..]| real.write(function(real.read(a))))
        }
        _ => Err(decoder.instruction.unsupported()),
    }
}
