//! The host's fast path: a vectorised test that a whole block surely passes. Any doubt leaves the block to the rule.

mod x86;

use std::ops::Range;

use gputest_sim::float::Format;
use multiversion::multiversion;

use super::reader::Cells;
use super::rule::Rule;
use super::tally::Tally;
use crate::element::{Dtype, Kind};

/// The most elements that are screened at once.
pub(super) const BLOCK: usize = 512;

/// How many bytes ahead memory is fetched, which keeps it busy while a block is worked on.
const AHEAD: usize = 2048;

/// What a block must meet. Each part is a little tighter than the rule, by more than the screen's own rounding.
#[derive(Clone, Copy)]
struct Limits {
    /// An error passes if it is at most `atol + rtol * |r|`...
    atol: f64,
    rtol: f64,
    /// ...or, if `steps` is not 0, below that many times the spacing of the output's type.
    steps: f64,
    eps: f64,
    least_normal: f64,
}

/// The largest values in a block. A NaN counts as largest.
struct Peaks {
    surely_passes: bool,
    error: f64,
    reference: f64,
    /// The largest relative error, or 0 if it sets no record.
    relative: f64,
}

pub(super) struct Screen {
    actual: Dtype,
    expected: Dtype,
    limits: Limits,
    /// The largest error and reference for which the screen's arithmetic holds.
    range: f64,
    /// Whether `f32` holds every value of both types.
    narrow: bool,
    widened: Widened,
}

/// Room for a block of each side, in either precision.
#[repr(align(64))]
struct Widened([[u64; BLOCK]; 2]);

impl Screen {
    /// `None` for complex types, which have no fast path.
    pub(super) fn new(actual: Kind, expected: Kind, rule: Rule) -> Option<Self> {
        let (dtype, reference) = (actual.dtype, expected.dtype);
        let narrow = [dtype, reference].iter().all(|dtype| dtype.is_float() && dtype.size() <= 4);
        let margin = 1.0 - 1.0 / f64::from(1 << 20);
        let (atol, rtol, steps) = match rule {
            // Underflow can round an allowance up by less than the least normal value.
            Rule::AbsRel { atol, rtol } if narrow => {
                let rtol = if rtol < 1e-30 { 0.0 } else { rtol.min(1e30) * margin };
                (atol.min(1e30) * margin - f64::from(f32::MIN_POSITIVE), rtol, 0.0)
            }
            Rule::AbsRel { atol, rtol } => (atol, rtol, 0.0),
            Rule::Ulps(steps) if dtype.is_float() => (0.0, 0.0, (steps as f64 + 0.5) * margin),
            Rule::Ulps(steps) => (steps as f64, 0.0, 0.0),
            Rule::Faithful => (0.0, 0.0, margin),
        };
        let least_normal = dtype.format().map_or(0.0, |format| format.to_f64(1 << format.mantissa_bits()));
        let limits = Limits { atol, rtol, steps, eps: dtype.eps(), least_normal };
        let range = if dtype.is_float() { dtype.max() } else { (1u64 << 51) as f64 };
        let widened = Widened([[0; BLOCK]; 2]);
        (!actual.complex).then_some(Self { actual: dtype, expected: reference, limits, range, narrow, widened })
    }

    /// Whether every element of `block` surely passes. If so, its statistics go into `tally`.
    pub(super) fn clears(&mut self, a: &Cells, e: &Cells, block: Range<usize>, tally: &mut Tally) -> bool {
        let actual = &a.bytes[block.start * self.actual.size()..block.end * self.actual.size()];
        let expected = &e.bytes[block.start * self.expected.size()..block.end * self.expected.size()];
        for (cells, bytes) in [(a, actual), (e, expected)] {
            x86::prefetch(cells.bytes, block.start * cells.kind.size() + AHEAD, bytes.len());
        }
        let peaks = if self.narrow { narrow } else { wide }(self, actual, expected, tally.max_rel_error);
        // An integer within its tolerance may yet be poison.
        let may_be_poison = !self.actual.is_float() && self.actual.size() >= 4 && a.poison().is_some();
        let in_range = peaks.error <= self.range && peaks.reference <= self.range;
        if !peaks.surely_passes || !in_range || (may_be_poison && peaks.error > 0.0) {
            return false;
        }
        tally.max_abs_error = tally.max_abs_error.max(peaks.error);
        tally.max_rel_error = tally.max_rel_error.max(peaks.relative);
        tally.max_reference = tally.max_reference.max(peaks.reference);
        tally.max_part = tally.max_reference;
        true
    }
}

/// A float of at most 16 bits as an `f32`, or NaN if it is not finite.
#[inline(always)]
fn widen(format: Format, bits: u32) -> f32 {
    let sign_bit = format.sign_bit() as u32;
    let (magnitude, sign) = (bits & !sign_bit, (bits & sign_bit) << (32 - format.bits()));
    let rebias = ((127 - format.bias()) as u32) << 23;
    let normal = (magnitude << (23 - format.mantissa_bits())).wrapping_add(rebias);
    let subnormal = f32::from_bits(normal.wrapping_add(1 << 23)) - f32::from_bits(rebias + (1 << 23));
    let finite = if magnitude >> format.mantissa_bits() == 0 { subnormal.to_bits() } else { normal };
    if magnitude > format.max_finite_bits() as u32 { f32::NAN } else { f32::from_bits(finite | sign) }
}

#[inline(always)]
fn convert<const N: usize, F>(bytes: &[u8], values: &mut [F], value: impl Fn([u8; N]) -> F) {
    let cells = bytes.as_chunks::<N>().0;
    let mut index = 0;
    while index < cells.len().min(values.len()) {
        values[index] = value(cells[index]);
        index += 1;
    }
}

macro_rules! screen {
    ($name:ident, $load:ident, $float:ident, $bits:ident) => {
        #[multiversion(targets("x86_64+avx2+f16c"))]
        #[allow(clippy::unnecessary_cast, reason = "the casts are needed in one of the two precisions")]
        fn $load(dtype: Dtype, bytes: &[u8], values: &mut [$float]) {
            match dtype {
                Dtype::F64 => convert(bytes, values, |x| f64::from_le_bytes(x) as $float),
                Dtype::F32 => convert(bytes, values, |x| f32::from_le_bytes(x) as $float),
                Dtype::F16 => {
                    let done = x86::widen_halves(bytes, values, |value| value as $float);
                    let rest = |x| widen(Format::F16, u16::from_le_bytes(x).into()) as $float;
                    convert(&bytes[2 * done..], &mut values[done..], rest);
                }
                Dtype::BF16 => {
                    convert(bytes, values, |x| f32::from_bits(u32::from(u16::from_le_bytes(x)) << 16) as $float);
                }
                Dtype::E4M3 => convert(bytes, values, |[x]| widen(Format::E4M3, x.into()) as $float),
                Dtype::E5M2 => convert(bytes, values, |[x]| widen(Format::E5M2, x.into()) as $float),
                Dtype::I8 => convert(bytes, values, |x| i8::from_le_bytes(x) as $float),
                Dtype::I16 => convert(bytes, values, |x| i16::from_le_bytes(x) as $float),
                Dtype::I32 => convert(bytes, values, |x| i32::from_le_bytes(x) as $float),
                Dtype::I64 => convert(bytes, values, |x| i64::from_le_bytes(x) as $float),
                Dtype::U8 => convert(bytes, values, |x| u8::from_le_bytes(x) as $float),
                Dtype::U16 => convert(bytes, values, |x| u16::from_le_bytes(x) as $float),
                Dtype::U32 => convert(bytes, values, |x| u32::from_le_bytes(x) as $float),
                Dtype::U64 => convert(bytes, values, |x| u64::from_le_bytes(x) as $float),
            }
        }

        #[multiversion(targets("x86_64+avx2+f16c"))]
        #[allow(clippy::unnecessary_cast, reason = "the casts are needed in one of the two precisions")]
        fn $name(screen: &mut Screen, actual: &[u8], expected: &[u8], record: f64) -> Peaks {
            let [a, r] = screen.widened.0.each_mut().map(|side| &mut bytemuck::cast_slice_mut::<_, $float>(side)[..BLOCK]);
            let len = actual.len() / screen.actual.size();
            for (dtype, bytes, values) in [(screen.actual, actual, &mut *a), (screen.expected, expected, &mut *r)] {
                $load(dtype, bytes, values);
                // Zeros fill out the last vectors of a short block. They pass, and set no record.
                values[len..len.next_multiple_of(32)].fill(0.0);
            }
            let len = len.next_multiple_of(32);
            let (a, r) = (&a[..len], &r[..len]);
            let Limits { atol, rtol, steps, eps, least_normal } = screen.limits;
            let (atol, rtol, record) = (atol as $float, rtol as $float, record as $float);

            // Magnitudes order as their bits do, and a maximum of integers vectorises. `doubts` and `records` gather
            // the sign bits of what each error leaves of its allowance, and of the largest relative error so far.
            let (mut error, mut reference, mut doubts, mut records): ($bits, $bits, $bits, $bits) = (0, 0, 0, 0);
            for index in 0..len {
                let (distance, magnitude) = ((a[index] - r[index]).abs(), r[index].abs());
                error = error.max(distance.to_bits());
                reference = reference.max(magnitude.to_bits());
                let allowance = atol + rtol * magnitude;
                doubts |= (if allowance > 0.0 { allowance } else { 0.0 } - distance).to_bits();
                records |= (record * magnitude - distance).to_bits();
            }
            (doubts, records) = (doubts >> ($bits::BITS - 1), records >> ($bits::BITS - 1));
            if doubts != 0 && steps != 0.0 {
                // Steps are shortest at the end that is nearer to zero.
                let (per_unit, least) = ((steps * eps) as $float, (least_normal as $float).to_bits());
                doubts = 0;
                for index in 0..len {
                    let (x, y) = (a[index].to_bits(), r[index].to_bits());
                    let exponent = $float::INFINITY.to_bits();
                    let crosses_zero = (x ^ y) >> ($bits::BITS - 1) != 0;
                    let binade = if crosses_zero { least } else { (x & exponent).min(y & exponent).max(least) };
                    let distance = (a[index] - r[index]).abs();
                    // Underflow can round the product up, so the comparison is strict.
                    doubts |= $bits::from((distance >= per_unit * $float::from_bits(binade)) & (distance != 0.0));
                }
            }
            let mut relative: $bits = 0;
            if records != 0 && record.is_finite() {
                for index in 0..len {
                    let ratio = ((a[index] - r[index]) / r[index]).abs();
                    relative = relative.max(if ratio > 0.0 { ratio.to_bits() } else { 0 });
                }
            }
            let [error, reference, relative] = [error, reference, relative].map(|x| $float::from_bits(x) as f64);
            Peaks { surely_passes: doubts == 0, error, reference, relative }
        }
    };
}

screen!(narrow, load_narrow, f32, u32);
screen!(wide, load_wide, f64, u64);
