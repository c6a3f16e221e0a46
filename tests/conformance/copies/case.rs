//! One copy: its tensor map, its operands, and how both are drawn at random.

use gputest::prelude::*;
use gputest::{Interleave, Swizzle, TensorMap, TensorMapBuilder};

use super::random::Random;

/// The global memory of each case.
pub const TENSOR_BYTES: usize = 16 << 10;
/// The shared memory of each block. A tile starts in its first kilobyte.
pub const SHARED_BYTES: usize = 8 << 10;

/// The types that a load copies bit for bit, as `tensormap.replace` names them.
const PLAIN_TYPES: [&str; 11] = [
    "u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16",
];
pub const SWIZZLES: [Swizzle; 4] = [
    Swizzle::None,
    Swizzle::Bytes32,
    Swizzle::Bytes64,
    Swizzle::Bytes128,
];

pub fn size_of_type(name: &str) -> usize {
    let digits: String = name.chars().filter(char::is_ascii_digit).collect();
    digits.parse::<usize>().unwrap() / 8
}

/// The arguments of the builder.
#[derive(Clone, Debug, Default)]
pub struct Map {
    pub ty: &'static str,
    /// Where the tensor starts in its case's memory, in bytes.
    pub start: usize,
    pub sizes: Vec<usize>,
    pub strides: Vec<usize>,
    /// For im2col, the channels and the pixels.
    pub tile: Vec<usize>,
    /// Only im2col has these.
    pub corners: Option<[Vec<i32>; 2]>,
    pub element_strides: Vec<usize>,
    pub interleave: Interleave,
    pub swizzle: Swizzle,
    pub fills_nan: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The map that the copy works with. A plain bulk copy has none.
    pub map: Option<Map>,
    /// The map that the host encodes, if the kernel then changes it into `map`.
    pub encoded: Option<Map>,
    pub coordinates: Vec<i32>,
    pub im2col_offsets: [u16; 3],
    pub shared_offset: usize,
    /// Only a plain bulk copy has this.
    pub global_offset: usize,
    /// The bytes that the copy moves, which its mbarrier expects.
    pub bytes: usize,
    /// A bit for each block of the cluster that the copy writes to.
    pub receivers: u32,
}

/// What a form fixes about its maps. The rest is drawn.
#[derive(Clone, Copy, Default)]
pub struct Choices {
    pub rank: usize,
    pub is_store: bool,
    pub is_im2col: bool,
    pub ty: Option<&'static str>,
    pub swizzle: Option<Swizzle>,
    pub interleave: Interleave,
    pub fills_nan: bool,
}

fn span_bytes(swizzle: Swizzle) -> Option<usize> {
    let index = SWIZZLES.iter().position(|&known| known == swizzle)?;
    (index > 0).then_some(16 << index)
}

fn slice_bytes(interleave: Interleave) -> Option<usize> {
    match interleave {
        Interleave::Bytes16 => Some(16),
        Interleave::Bytes32 => Some(32),
        _ => None,
    }
}

impl Map {
    /// `memory` is the case's own.
    pub fn build(&self, gpu: &Gpu, memory: &mut Buffer<u8>) -> TensorMap {
        let bytes = memory.slice_mut(self.start..);
        let start: fn(&Gpu, &Buffer<u8>, &[usize]) -> TensorMapBuilder = match self.ty {
            "u8" => Self::start::<u8>,
            "u16" => Self::start::<u16>,
            "u32" => Self::start::<u32>,
            "s32" => Self::start::<i32>,
            "u64" => Self::start::<u64>,
            "s64" => Self::start::<i64>,
            "f16" => Self::start::<f16>,
            "bf16" => Self::start::<bf16>,
            "f64" => Self::start::<f64>,
            _ => Self::start::<f32>,
        };
        let mut map = start(gpu, &bytes, &self.sizes)
            .strides(&self.strides)
            .element_strides(&self.element_strides)
            .interleave(self.interleave)
            .swizzle(self.swizzle);
        map = match &self.corners {
            Some([lower, upper]) => map.im2col(lower, upper, self.tile[0], self.tile[1]),
            None => map.tile(&self.tile),
        };
        if self.fills_nan {
            map = map.fill_nan();
        }
        if self.ty.starts_with("tf32") {
            map = map.round_to_tf32();
        }
        if self.ty.ends_with("ftz") {
            map = map.flush_subnormals();
        }
        map.build()
    }

    fn start<T: Element>(gpu: &Gpu, bytes: &Buffer<u8>, sizes: &[usize]) -> TensorMapBuilder {
        gpu.tensor_map(&mut bytes.cast::<T>(), sizes)
    }

    /// How many rows a copy moves, and the bytes of each.
    fn rows(&self) -> (usize, usize) {
        let slice = slice_bytes(self.interleave);
        let row_bytes = slice.unwrap_or(self.tile[0] * size_of_type(self.ty));
        if self.corners.is_some() {
            return (self.tile[1], row_bytes);
        }
        let rank = self.sizes.len();
        let channels = if slice.is_some() { rank - 2 } else { 0 };
        let counts = (0..rank).filter(|&dimension| dimension != channels);
        let counts = counts.map(|index| self.tile[index].div_ceil(self.element_strides[index]));
        (counts.product(), row_bytes)
    }
}

impl Case {
    /// A copy of a whole row of `count` elements.
    pub fn row(ty: &'static str, count: usize) -> Self {
        Self::matrix(ty, [count, 1], [count, 1], [0, 0])
    }

    /// A copy from a packed matrix.
    pub fn matrix(ty: &'static str, sizes: [usize; 2], tile: [usize; 2], at: [i32; 2]) -> Self {
        let map = Map {
            ty,
            sizes: sizes.to_vec(),
            strides: vec![sizes[0]],
            tile: tile.to_vec(),
            element_strides: vec![1; 2],
            ..Map::default()
        };
        Self::through(map, at.to_vec())
    }

    pub fn through(map: Map, coordinates: Vec<i32>) -> Self {
        let (rows, row_bytes) = map.rows();
        Self {
            map: Some(map),
            coordinates,
            bytes: rows * row_bytes,
            receivers: 1,
            ..Self::default()
        }
    }

    /// A plain bulk copy of any size.
    pub fn bulk(random: &mut Random) -> Self {
        Self {
            shared_offset: 16 * random.count(0..=63),
            global_offset: 16 * random.count(0..=255),
            bytes: 16 * random.count(1..=200),
            receivers: 1,
            ..Self::default()
        }
    }

    /// A legal copy whose box often crosses an edge of its tensor.
    pub fn tensor(choices: Choices, random: &mut Random) -> Self {
        let map = std::iter::repeat_with(|| draw_map(choices, random))
            .flatten()
            .next()
            .unwrap();
        let coordinates = draw_coordinates(&map, choices, random);
        Self {
            im2col_offsets: [(); 3].map(|()| random.count(0..=2) as u16),
            shared_offset: 128 * random.count(0..=7),
            ..Self::through(map, coordinates)
        }
    }
}

/// Gives nothing if the tensor or its tile is too large for a case.
fn draw_map(choices: Choices, random: &mut Random) -> Option<Map> {
    let rank = choices.rank;
    let ty = choices.ty.unwrap_or_else(|| random.pick(&PLAIN_TYPES));
    let swizzle = choices.swizzle.unwrap_or_else(|| random.pick(&SWIZZLES));
    let size = size_of_type(ty);
    let per_chunk = 16 / size;
    let slice = slice_bytes(choices.interleave);
    let alignment = slice.unwrap_or(16);
    let longest = [0, 20, 8, 5, 4][rank - 1];
    let shortest = if choices.is_im2col { 3 } else { 1 };

    let mut sizes = vec![match slice {
        Some(_) => random.count(3..=12),
        None => random.count(1..=10 * per_chunk),
    }];
    let widest = span_bytes(swizzle).unwrap_or(144) / 16;
    let mut tile = vec![per_chunk * random.count(1..=widest)];
    let mut strides = Vec::new();
    let mut extent = (sizes[0] * slice.unwrap_or(size)).next_multiple_of(alignment);
    for _ in 1..rank {
        let stride = extent + alignment * random.count(0..=1);
        let length = random.count(shortest..=longest);
        strides.push(stride / size);
        sizes.push(length);
        tile.push(random.count(1..=longest));
        extent = stride * length;
    }
    let mut map = Map {
        ty,
        start: alignment * random.count(0..=3),
        sizes,
        strides,
        tile,
        corners: None,
        element_strides: (0..rank).map(|_| random.pick(&[1, 1, 2, 3])).collect(),
        interleave: choices.interleave,
        swizzle,
        fills_nan: choices.fills_nan,
    };
    if choices.is_im2col {
        // The corners of a store must lie within the tensor.
        let outward = if choices.is_store { 0 } else { 2 };
        let lower = (2..rank).map(|_| random.signed(-outward..=1)).collect();
        let upper = (2..rank).map(|_| random.signed(-1..=outward)).collect();
        map.corners = Some([lower, upper]);
        map.tile = vec![map.tile[0], random.count(1..=50)];
    }
    let (rows, row_bytes) = map.rows();
    let pitch = span_bytes(swizzle).filter(|_| slice.is_none());
    let tile_bytes = rows * pitch.unwrap_or(row_bytes);
    (map.start + extent <= TENSOR_BYTES && 1024 + tile_bytes <= SHARED_BYTES).then_some(map)
}

fn draw_coordinates(map: &Map, choices: Choices, random: &mut Random) -> Vec<i32> {
    let is_interleaved = map.interleave != Interleave::None;
    let least = if choices.is_store { 0 } else { -1 };
    let first_spatial = usize::from(!is_interleaved);
    let draw = |(dimension, &size): (usize, &usize)| {
        let last = size as i32 - 1;
        let corners = map.corners.as_ref().and_then(|[lower, upper]| {
            let index = usize::checked_sub(dimension, first_spatial)?;
            Some(*lower.get(index)?..=last + upper[index])
        });
        match corners {
            Some(between) => random.signed(between),
            None if dimension == 0 && !is_interleaved => {
                let per_chunk = 16 / size_of_type(map.ty) as i32;
                per_chunk * random.signed(least..=size as i32 / per_chunk)
            }
            None => random.signed(least..=last),
        }
    };
    map.sizes.iter().enumerate().map(draw).collect()
}
