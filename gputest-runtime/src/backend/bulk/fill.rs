//! The contents of a new buffer, written on the host or by a kernel.

use bytemuck::{Pod, Zeroable, bytes_of};

use super::{Builtin, Runner, THREADS};
use crate::data::{Poison, Spread, Uniform};
use crate::error::Result;

static FILL: &str = include_str!("../../../kernels/fill.ptx");

/// As many blocks as each multiprocessor can hold.
const BLOCKS_PER_SM: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fill {
    Zeros,
    Poison(Poison),
    Uniform(Uniform),
}

/// As in `kernels/fill.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Draw {
    key: u64,
    position: u64,
    integers: [u64; 2],
    reals: [f64; 4],
    dtype: u64,
}

pub(super) fn poison(runner: &dyn Runner, address: u64, len: usize, poison: Poison) -> Result<()> {
    start(runner, "poison", address, len, bytes_of(&[poison.pattern, poison.key.into()]))
}

pub(super) fn uniform(runner: &dyn Runner, address: u64, len: usize, draw: &Uniform) -> Result<()> {
    let (integers, reals) = match draw.spread {
        Spread::Integers { first, count } => ([first, count], [0.0; 4]),
        Spread::Reals { centre, radius, first, last } => ([0; 2], [centre, radius, first, last]),
    };
    let draw = Draw { key: draw.key, position: draw.position, integers, reals, dtype: draw.dtype as u64 };
    start(runner, "uniform", address, len, bytes_of(&draw))
}

fn start(runner: &dyn Runner, name: &'static str, address: u64, len: usize, contents: &[u8]) -> Result<()> {
    let blocks = len.div_ceil(8 * THREADS).clamp(1, runner.multiprocessors() * BLOCKS_PER_SM);
    runner.start(Builtin { ptx: FILL, name }, blocks as u32, &[bytes_of(&address), bytes_of(&(len as u64)), contents])
}
