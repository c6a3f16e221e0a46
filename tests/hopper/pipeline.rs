//! How kernels/hopper/pipeline.cu is launched and checked.

use gputest::Swizzle;
use gputest::prelude::*;

pub const PATH: &str = "kernels/hopper/pipeline.cu";
pub const SIDE: usize = 64;
pub const DEPTH: usize = 32;
/// The blocks in a cluster.
pub const BLOCKS: usize = 2;
pub const THREADS: usize = 256;
/// The cycles for which a thread of a GPU waits before it traps: about ten seconds.
pub const PATIENCE: u64 = 20_000_000_000;

/// `a` is `m` × `k`, `b` is `n` × `k`, and `c` is `m` × `n`.
#[derive(Clone, Copy)]
pub struct Size {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// No side is a multiple of a tile's. A block stores two tiles, and starts three laps of its
/// stages.
pub const RAGGED: Size = Size {
    m: 100,
    n: 72,
    k: 104,
};

impl Size {
    pub fn blocks(self) -> usize {
        self.m.div_ceil(SIDE).next_multiple_of(BLOCKS)
    }
}

pub fn source(fault: &str) -> Source {
    Source::file(PATH).define("FAULT", fault)
}

/// Launches and checks. Gives the error, or else the first warning.
pub fn run(gpu: &Gpu, source: Source, size: Size) -> Result<(), Error> {
    let Size { m, n, k } = size;
    // Sums of whole numbers are exact in any order.
    let whole = |count| -> Vec<f32> {
        let values: Vec<i8> = gpu.rng().uniform(count, -9..10);
        values.into_iter().map(f32::from).collect()
    };
    let a_values = whole(m * k);
    let b_values = whole(n * k);

    let mut a = gpu.output::<f16>(m * k);
    let b: Vec<_> = b_values.iter().copied().map(f16::from_f32).collect();
    let mut c = gpu.output::<f32>(m * n);
    let a_map = gpu.tensor_map(&a, [k, m]).tile([DEPTH, SIDE]);
    let a_map = a_map.swizzle(Swizzle::Bytes64).build();
    let b_map = gpu
        .tensor_map(&gpu.upload(&b), [k, n])
        .tile([DEPTH, SIDE / BLOCKS]);
    let b_map = b_map.swizzle(Swizzle::Bytes64).build();
    let c_map = gpu.tensor_map(&mut c, [n, m]).tile([SIDE, SIDE]).build();

    let kernels = gpu.compile(if gpu.is_simulator() {
        source
    } else {
        source.define("PATIENCE", PATIENCE)
    });
    launch!(kernels, narrow<<<a.len().div_ceil(THREADS), THREADS>>>(&gpu.upload(&a_values), &mut a, a.len() as i32));
    try_launch!(kernels, dependent product<<<size.blocks(), THREADS, cluster = BLOCKS>>>(a_map, b_map, c_map, n as i32, k as i32))?;
    gpu.take_warnings().into_iter().next().map_or(Ok(()), Err)?;

    let mut want: Vec<f32> = Vec::new();
    for row in a_values.chunks(k) {
        for column in b_values.chunks(k) {
            want.push(row.iter().zip(column).map(|(a, b)| a * b).sum());
        }
    }
    verify(&c, &want, Tolerance::exact()).result()
}
