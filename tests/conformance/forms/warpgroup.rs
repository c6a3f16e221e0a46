//! `wgmma`. The inputs fill a tile of shared memory, and descriptors say where the factors lie in it.

use std::fmt::Write;

use super::matrix::{FP8_PAIRS, list};
use crate::form::{Form, Team, WIDE_TILE_BYTES, custom, registers};

/// The inputs from which the tile is made.
const TILE_WORDS: usize = 8;

/// A matrix descriptor, with its lengths in bytes.
#[derive(Clone, Copy, Debug)]
struct Descriptor {
    /// From the start of the tile.
    start: u64,
    leading: u64,
    stride: u64,
    base_offset: u64,
    swizzle: u64,
}

impl Descriptor {
    /// A K-major matrix with no swizzle and no gaps, of 32 bytes for each row of A or column of B.
    const DENSE: Self = Self {
        start: 0,
        leading: 128,
        stride: 256,
        base_offset: 0,
        swizzle: 0,
    };

    /// All but the tile's own address.
    fn bits(self) -> u64 {
        (self.start / 16)
            | (self.leading / 16) << 16
            | (self.stride / 16) << 32
            | self.base_offset << 49
            | self.swizzle << 62
    }
}

#[derive(Clone)]
struct Product {
    /// What follows the shape in the opcode.
    types: String,
    /// The kinds of D, A and B.
    kinds: [&'static str; 3],
    columns: usize,
    depth: usize,
    /// With none, A is in registers.
    a: Option<Descriptor>,
    b: Descriptor,
    /// How much of the tile is filled.
    tile_bytes: usize,
    accumulates: bool,
    scales: [i32; 2],
    transposes: [u32; 2],
}

impl Product {
    fn new(types: &str, kinds: [&'static str; 3], depth: usize) -> Self {
        Self {
            types: types.to_owned(),
            kinds,
            columns: 24,
            depth,
            a: None,
            b: Descriptor::DENSE,
            tile_bytes: 2 << 10,
            accumulates: true,
            scales: [1, 1],
            transposes: [0, 0],
        }
    }

    /// One of each set of types that the ISA has.
    fn of_each_type() -> Vec<Self> {
        let mut all = vec![
            Self::new(".f32.f16.f16", ["f32", "f16", "f16"], 16),
            Self::new(".f16.f16.f16", ["f16", "f16", "f16"], 16),
            Self::new(".f32.bf16.bf16", ["f32", "bf16", "bf16"], 16),
            Self::new(".f32.tf32.tf32", ["f32", "f32", "f32"], 8),
            Self::new(".s32.b1.b1.and.popc", ["s32", "b32", "b32"], 256),
        ];
        for [a, b] in FP8_PAIRS {
            all.extend(["f32", "f16"].map(|d| Self::new(&format!(".{d}.{a}.{b}"), [d, a, b], 32)));
        }
        for types in crate::form::expand("{,.satfinite}.s32.{u8,s8}.{u8,s8}") {
            all.push(Self::new(&types, ["s32", "b32", "b32"], 32));
        }
        all
    }

    fn with_columns(&self, columns: usize) -> Self {
        Self {
            columns,
            tile_bytes: 32 * columns,
            accumulates: false,
            ..self.clone()
        }
    }

    /// The inputs are the tile's words, A's four registers, and the accumulator if it is read.
    fn forms(&self, label: &str) -> Vec<Form> {
        let [d, a, b] = self.kinds;
        let rows = self.columns / if d == "f16" { 4 } else { 2 };
        let mut body = "mov.u32 t2, wide_tile; mad.lo.u32 t1, lane, 4, t2;".to_owned();
        for round in 0..self.tile_bytes.div_ceil(512) {
            // The low bits tell apart the words that are made from one input.
            let (input, low_bits) = (round % TILE_WORDS, round / TILE_WORDS * 0x1_2001);
            write!(
                body,
                "xor.b32 t0, i{input}, {low_bits}; st.shared.b32 [t1+{}], t0;",
                512 * round
            )
            .unwrap();
        }
        let mut signature = format!(
            "{} < {} {}",
            list((rows, d)),
            list((TILE_WORDS, b)),
            list((4, a))
        );
        if self.accumulates {
            write!(signature, " {}", list((rows, d))).unwrap();
            for row in 0..rows {
                write!(body, "mov.b32 o{row}, i{};", TILE_WORDS + 4 + row).unwrap();
            }
        }
        let mut immediates = vec![i32::from(self.accumulates)];
        if d != "s32" {
            immediates.extend(self.scales);
        }
        if self.depth == 16 {
            immediates.extend(
                self.transposes[usize::from(self.a.is_none())..]
                    .iter()
                    .map(|&is| is as i32),
            );
        }
        let immediates: Vec<_> = immediates.iter().map(i32::to_string).collect();
        write!(
            body,
            "bfe.u32 t2, t2, 4, 14; cvt.u64.u32 w0, t2; add.u64 w1, w0, {:#x}; add.u64 w2, w0, {:#x};
            fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
            OP {{OUT}}, {}, w2, {};
            wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
            self.a.unwrap_or(self.b).bits(),
            self.b.bits(),
            self.a.map_or(format!("{{{}}}", registers("i", TILE_WORDS..TILE_WORDS + 4)), |_| "w1".to_owned()),
            immediates.join(", "),
        )
        .unwrap();
        let name = format!(
            "wgmma.mma_async.sync.aligned.m64n{}k{}{} {label}",
            self.columns, self.depth, self.types
        );
        Team::Warpgroup.runs(custom(&name, &signature, &body))
    }
}

/// Every type and every width.
pub fn wgmma() -> Vec<Form> {
    let types = Product::of_each_type();
    let mut forms = Vec::new();
    for product in &types {
        forms.extend(product.forms("A in registers"));
        let shared = Product {
            a: Some(Descriptor::DENSE),
            ..product.clone()
        };
        forms.extend(shared.forms("A in shared memory"));
        if product.kinds[0] != "s32" {
            for scales in [[-1, 1], [1, -1], [-1, -1]] {
                forms.extend(
                    Product {
                        scales,
                        ..product.clone()
                    }
                    .forms(&format!("scaled by {scales:?}")),
                );
            }
        }
        forms.extend(product.with_columns(8).forms("alone"));
    }
    // Each width is tried on some type that has it.
    for (index, columns) in (16..=256).step_by(8).enumerate() {
        let has_it =
            |product: &&Product| product.kinds[0] != "s32" || columns <= 32 || columns % 16 == 0;
        let product = types.iter().cycle().skip(index).find(has_it).unwrap();
        forms.extend(product.with_columns(columns).forms("alone"));
    }
    forms
}

/// Every swizzle, with and without transposes, at the edges of the descriptor's fields.
pub fn descriptor() -> Vec<Form> {
    let types = Product::of_each_type();
    let mut forms = Vec::new();
    for swizzle in 0..4 {
        let plain = Descriptor {
            start: 0,
            leading: 2048,
            stride: 1024,
            base_offset: 0,
            swizzle,
        };
        let product = |types: &Product, descriptor: Descriptor, transposes| Product {
            a: Some(Descriptor {
                start: descriptor.start + 1024,
                ..descriptor
            }),
            b: descriptor,
            tile_bytes: WIDE_TILE_BYTES,
            transposes,
            ..types.with_columns(80)
        };
        let edges = [
            ("plain", plain),
            ("16 bytes in", Descriptor { start: 16, ..plain }),
            (
                "112 bytes in",
                Descriptor {
                    start: 112,
                    ..plain
                },
            ),
            (
                "three lines in",
                Descriptor {
                    start: 384,
                    ..plain
                },
            ),
            (
                "three lines in, and so based",
                Descriptor {
                    start: 384,
                    base_offset: 3,
                    ..plain
                },
            ),
            (
                "based at 5",
                Descriptor {
                    base_offset: 5,
                    ..plain
                },
            ),
            (
                "with odd strides",
                Descriptor {
                    leading: 2064,
                    stride: 1168,
                    ..plain
                },
            ),
            (
                "with no strides",
                Descriptor {
                    leading: 0,
                    stride: 0,
                    ..plain
                },
            ),
        ];
        for (edge, descriptor) in edges {
            for transposes in [[0, 1], [1, 0]] {
                let label = format!("swizzle {swizzle}, {edge}, transposed {transposes:?}");
                forms.extend(product(&types[0], descriptor, transposes).forms(&label));
            }
        }
        for types in [&types[2], &types[3], &types[5], &types[13]] {
            forms.extend(product(types, plain, [1, 1]).forms(&format!("swizzle {swizzle}")));
        }
    }
    forms
}
