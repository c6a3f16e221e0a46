//! cuRAND's generators. They give gputest's own random numbers, whichever algorithm is asked for.

use gputest_loops::Dtype;
use gputest_loops::random::{Distribution, random_bits};
use gputest_sim::Direction;

use crate::call::{Call, Out, enter_anyway};
use crate::execution::{Rows, Work};
use crate::handle::Handle;
use crate::objects::Generator;
use crate::status::{Result, Status};

const NOT_INITIALIZED: Status = Status(101);
/// It is the nearest that cuRAND has to "not supported".
pub(crate) const TYPE_ERROR: Status = Status(103);
const LENGTH_NOT_MULTIPLE: Status = Status(105);
const LAUNCH_FAILURE: Status = Status(201);
const INTERNAL_ERROR: Status = Status(999);
/// The default, XORWOW, MRG32k3a, MTGP32, MT19937 and Philox. The others are quasirandom.
const PSEUDORANDOM_TYPES: [u32; 6] = [100, 101, 121, 141, 142, 161];

functions![
    curandCreateGenerator,
    curandDestroyGenerator,
    curandSetStream,
    curandSetPseudoRandomGeneratorSeed,
    curandSetGeneratorOffset,
    curandGenerate,
    curandGenerateUniform,
    curandGenerateUniformDouble,
    curandGenerateNormal,
    curandGenerateNormalDouble,
    curandGenerateLogNormal,
    curandGenerateLogNormalDouble,
];

fn generator(call: &mut Call, handle: Handle) -> Result<&mut Generator> {
    call.generators.get_mut(handle).map_err(|_| NOT_INITIALIZED)
}

fn set(handle: Handle, change: impl FnOnce(&mut Generator)) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| generator(call, handle).map(change))
}

extern "C" fn curandCreateGenerator(out: Out<Handle>, algorithm: u32) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| {
        let out = out.ok_or(NOT_INITIALIZED)?;
        if !PSEUDORANDOM_TYPES.contains(&algorithm) {
            return Err(TYPE_ERROR);
        }
        call.start_as_the_runtime_does();
        out.write(call.generators.insert(Generator::default()));
        Ok(())
    })
}

extern "C" fn curandDestroyGenerator(handle: Handle) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| {
        call.generators
            .remove(handle)
            .map(drop)
            .map_err(|_| NOT_INITIALIZED)
    })
}

extern "C" fn curandSetStream(handle: Handle, stream: Handle) -> Status {
    set(handle, |generator| generator.stream = stream)
}

/// As in NVIDIA's, a new seed leaves the offset as it is.
extern "C" fn curandSetPseudoRandomGeneratorSeed(handle: Handle, seed: u64) -> Status {
    set(handle, |generator| generator.seed = seed)
}

extern "C" fn curandSetGeneratorOffset(handle: Handle, offset: u64) -> Status {
    set(handle, |generator| generator.offset = offset)
}

fn generate(
    call: &mut Call,
    handle: Handle,
    start: u64,
    count: usize,
    dtype: Dtype,
    distribution: Distribution,
) -> Result<()> {
    let generator = generator(call, handle)?;
    let comes_in_pairs = matches!(
        distribution,
        Distribution::Normal { .. } | Distribution::LogNormal { .. }
    );
    if comes_in_pairs && !count.is_multiple_of(2) {
        return Err(LENGTH_NOT_MULTIPLE);
    } else if count == 0 {
        return Ok(());
    }
    let Generator {
        stream,
        seed,
        offset,
    } = *generator;
    generator.offset = offset.wrapping_add(count as u64);
    let len = count.saturating_mul(dtype.size());
    let work = Work::device(move |execution| {
        execution.access_for_library(Direction::Write, Rows::one(start, len))?;
        let bytes = execution.memory.device.bytes_mut(start, len);
        distribution.write(dtype, random_bits(seed, 0), offset, bytes);
        Ok(())
    });
    let submitted = call.submit_for_library(stream, work);
    submitted.map_err(|_| LAUNCH_FAILURE)
}

extern "C" fn curandGenerate(handle: Handle, start: u64, count: usize) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| {
        generate(call, handle, start, count, Dtype::U32, Distribution::Bits)
    })
}

macro_rules! of_one_type {
    ($($dtype:ident, $type:ty: $uniform:ident, $normal:ident, $log_normal:ident;)*) => {$(
        extern "C" fn $uniform(handle: Handle, start: u64, count: usize) -> Status {
            let uniform = Distribution::UpToOne;
            enter_anyway(INTERNAL_ERROR, |call| generate(call, handle, start, count, Dtype::$dtype, uniform))
        }

        extern "C" fn $normal(handle: Handle, start: u64, count: usize, mean: $type, deviation: $type) -> Status {
            let normal = Distribution::Normal { mean: mean.into(), deviation: deviation.into() };
            enter_anyway(INTERNAL_ERROR, |call| generate(call, handle, start, count, Dtype::$dtype, normal))
        }

        extern "C" fn $log_normal(handle: Handle, start: u64, count: usize, mean: $type, deviation: $type) -> Status {
            let log_normal = Distribution::LogNormal { mean: mean.into(), deviation: deviation.into() };
            enter_anyway(INTERNAL_ERROR, |call| generate(call, handle, start, count, Dtype::$dtype, log_normal))
        }
    )*};
}

of_one_type! {
    F32, f32: curandGenerateUniform, curandGenerateNormal, curandGenerateLogNormal;
    F64, f64: curandGenerateUniformDouble, curandGenerateNormalDouble, curandGenerateLogNormalDouble;
}
