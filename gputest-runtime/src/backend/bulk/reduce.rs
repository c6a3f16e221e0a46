//! Which kernel serves each reduction, and with what grid.

use super::job::{Operands, RawJob, RawTally};
use super::{Builtin, Runner, THREADS};
use crate::check::{Extents, Rule, Tally};
use crate::data::float_poison;
use crate::element::Dtype;
use crate::error::Result;

/// As many blocks as the kernels' launch bounds let each multiprocessor hold.
const BLOCKS_PER_SM: usize = 4;
/// The scratch area holds a tally for each.
pub(super) const MAX_BLOCKS: usize = 2048;
/// The 16-byte vectors that a warp loads in one step, and the most that it takes from a line at a time.
const STEP: usize = 64;
const TILE: usize = 4 * STEP;
/// A shorter line, in bytes, would leave most of a warp idle.
const SHORTEST_LINE: usize = 128;

/// The gap that `tight` and `loose` leave on each side of a tolerance, as a fraction of it.
const MARGIN: f64 = 1.0 / (1 << 20) as f64;

static GENERAL: &str = include_str!("../../../kernels/general.ptx");
static F64: &str = include_str!("../../../kernels/compare_f64.ptx");
static F32: &str = include_str!("../../../kernels/compare_f32.ptx");
static F16: &str = include_str!("../../../kernels/compare_f16.ptx");
static BF16: &str = include_str!("../../../kernels/compare_bf16.ptx");
static E4M3: &str = include_str!("../../../kernels/compare_e4m3.ptx");
static E5M2: &str = include_str!("../../../kernels/compare_e5m2.ptx");
static INT8: &str = include_str!("../../../kernels/compare_int8.ptx");
static INT16: &str = include_str!("../../../kernels/compare_int16.ptx");
static INT32: &str = include_str!("../../../kernels/compare_int32.ptx");

/// Compares in one launch. It also gives an atol that is enough for every element, beside the rule's rtol.
pub(crate) fn compare(
    runner: &dyn Runner,
    [actual, expected]: &[Operands; 2],
    extents: Extents,
    rule: Rule,
) -> Result<(Tally, f64)> {
    let dtype = actual.kind.dtype;
    let (extents, [actual, expected]) = coalesced(extents, [*actual, *expected]);
    let is_alike = actual.kind == expected.kind;
    // Between values of one type, some rules are simpler ones.
    let rule = match rule {
        Rule::Faithful if is_alike => Rule::Ulps(0),
        Rule::Ulps(steps) if is_alike && !dtype.is_float() => Rule::AbsRel { atol: steps as f64, rtol: 0.0 },
        rule => rule,
    };
    let mut job = RawJob { expected: (&expected).into(), ..RawJob::over(&actual, extents) };
    job.float_poison = float_poison(dtype).unwrap_or_default();
    match rule {
        Rule::AbsRel { atol, rtol } => (job.tolerance, job.tight[1]) = ([atol, rtol], rtol * (1.0 - MARGIN)),
        Rule::Ulps(steps) => (job.rule, job.steps) = (1, steps),
        Rule::Faithful => job.rule = 2,
    }

    let vectors = extents.inner * dtype.size() / 16;
    let is_vectorisable = is_alike && !actual.kind.complex && 16 * vectors >= SHORTEST_LINE;
    let raw = match vector_kernel(dtype, rule).filter(|_| is_vectorisable) {
        Some(kernel) => {
            let lines = extents.outer * extents.batch;
            // Short tiles spread a small input over the whole device.
            let tile = if vectors * lines >= 8 * TILE * most_blocks(runner) * THREADS / 32 { TILE } else { STEP };
            (job.tile_vectors, job.line_tiles) = (tile as u32, vectors.div_ceil(tile) as u32);
            [job.tight, job.loose] = margins(dtype, job.tolerance);
            run(runner, kernel, 32 * vectors.div_ceil(tile) * lines, &job)?
        }
        None => run(runner, Builtin { ptx: GENERAL, name: "compare" }, extents.len(), &job)?,
    };
    Ok((raw.into(), if raw.mismatches == 0 { raw.needed_atol * (1.0 + MARGIN) } else { f64::INFINITY }))
}

/// How many of these elements of an output no longer hold their poison, and the first.
pub(crate) fn written(runner: &dyn Runner, output: &Operands, extents: Extents) -> Result<(usize, Option<usize>)> {
    let kernel = Builtin { ptx: GENERAL, name: "written" };
    let tally = Tally::from(run(runner, kernel, extents.len(), &RawJob::over(output, extents))?);
    Ok((tally.mismatches, tally.first))
}

/// The furthest that any of `len` adjacent real elements lies from zero, in steps of its type.
pub(crate) fn max_ordinal(runner: &dyn Runner, values: &Operands, len: usize) -> Result<u64> {
    let (kernel, extents) = (Builtin { ptx: GENERAL, name: "max_ordinal" }, Extents { inner: len, outer: 1, batch: 1 });
    Ok(run(runner, kernel, (len * values.kind.size()).div_ceil(64), &RawJob::over(values, extents))?.max_reference)
}

fn run(runner: &dyn Runner, kernel: Builtin, threads: usize, job: &RawJob) -> Result<RawTally> {
    runner.reduce(kernel, threads.div_ceil(THREADS).min(most_blocks(runner)) as u32, bytemuck::bytes_of(job))
}

fn most_blocks(runner: &dyn Runner) -> usize {
    (runner.multiprocessors() * BLOCKS_PER_SM).min(MAX_BLOCKS)
}

/// Joins lines, and then batches, that have no gap between them on either side.
fn coalesced(mut extents: Extents, mut sides: [Operands; 2]) -> (Extents, [Operands; 2]) {
    for _ in 0..2 {
        if extents.outer == 1 || sides.iter().all(|side| side.strides.ld == extents.inner) {
            extents = Extents { inner: extents.per_batch(), outer: extents.batch, batch: 1 };
            sides.iter_mut().for_each(|side| side.strides.ld = side.strides.stride);
        }
    }
    (extents, sides)
}

fn vector_kernel(dtype: Dtype, rule: Rule) -> Option<Builtin> {
    let ptx = match dtype {
        Dtype::F64 => F64,
        Dtype::F32 => F32,
        Dtype::F16 => F16,
        Dtype::BF16 => BF16,
        Dtype::E4M3 => E4M3,
        Dtype::E5M2 => E5M2,
        Dtype::I8 | Dtype::U8 => INT8,
        Dtype::I16 | Dtype::U16 => INT16,
        Dtype::I32 | Dtype::U32 => INT32,
        Dtype::I64 | Dtype::U64 => return None,
    };
    let name = match rule {
        Rule::Ulps(steps) if steps <= dtype.mask() / 2 => "by_steps",
        Rule::Ulps(_) | Rule::Faithful => return None,
        Rule::AbsRel { .. } if dtype.is_float() => "by_error",
        Rule::AbsRel { .. } if dtype.is_unsigned() => "of_unsigned",
        Rule::AbsRel { .. } => "of_signed",
    };
    Some(Builtin { ptx, name })
}

/// An error within the first tolerance surely passes, and one beyond the second surely fails, although the kernel
/// computes both in the narrowest arithmetic that holds the type.
fn margins(dtype: Dtype, [atol, rtol]: [f64; 2]) -> [[f64; 2]; 2] {
    if !dtype.is_float() && rtol == 0.0 {
        // Differences of integers are exact, and every one is below the cap.
        return [[atol.floor().min(2f64.powi(8 * dtype.size() as i32)), 0.0]; 2];
    }
    // The kernel reads an e4m3 as an f16 with the same bits, which is 256 times smaller.
    let atol = if dtype == Dtype::E4M3 { atol / 256.0 } else { atol };
    let is_wide = matches!(dtype, Dtype::F64 | Dtype::I32 | Dtype::U32);
    let (least, most) =
        if is_wide { (f64::MIN_POSITIVE, f64::MAX) } else { (f32::MIN_POSITIVE.into(), f32::MAX.into()) };
    // A subnormal would lose its margin when it is rounded. So would the rule's own product, in f64.
    let tight = |value: f64| if value < 2.0 * least { 0.0 } else { (value * (1.0 - MARGIN)).min(most) };
    let loose = |value: f64| if value == 0.0 { 0.0 } else { (value * (1.0 + MARGIN)).max(4.0 * least) };
    let underflow = if is_wide && rtol > 0.0 { least } else { 0.0 };
    [[tight(atol), tight(rtol)], [loose(atol.max(underflow)), loose(rtol)]]
}
