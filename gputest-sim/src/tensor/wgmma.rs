//! `wgmma.mma_async`: its forms, and where its matrices lie in shared memory.
//!
//! The four warps of a warpgroup each compute 16 of the product's 64 rows, from their own rows of A
//! and from all of B. So a warp's share is an ordinary product, once its parts of shared memory have
//! been read into fragments.
//!
//! Call the rows of A and the columns of B *lines*. Each has 32 bytes. Shared memory holds them in
//! *chunks* of 16 bytes. In a K-major matrix a chunk is half a line. In a transposed one, which the
//! ISA calls MN-major, it is one element of each of eight lines.

use super::accumulate::{IntegerSum, Precision};
use super::layout::FragmentLayout;
use super::product::{MatrixProduct, Summation};
use super::shape::{MatrixRole, MmaShape, MmaType};
use crate::error::Result;
use crate::float::Format;
use crate::operation::{Fragment, TypedOperand};
use crate::syntax::{Instruction, Modifiers, Operand, Type};
use crate::tensor_map::swizzle;

/// The rows of a whole product, and those of one warp.
const ROWS: usize = 64;
const WARP_ROWS: usize = 16;
const MAX_COLUMNS: usize = 256;
const CHUNK_BYTES: u32 = 16;
const LINE_BITS: usize = 256;
/// The ISA's *core matrix* is so many chunks, which lie one pitch apart.
const CORE_CHUNKS: u32 = 8;

/// A factor that a descriptor names.
pub(crate) struct SharedMatrix {
    /// The lines that one warp reads.
    lines: u32,
    /// How far each warp's first line is from that of the warp before.
    lines_per_warp: u32,
    is_transposed: bool,
}

impl SharedMatrix {
    /// The first line and the place along it of the `index`th chunk that a warp reads. The place is a
    /// half of the line or, if it is transposed, an element.
    fn chunk(&self, index: u32) -> (u32, u32) {
        match self.is_transposed {
            false => (index / 2, index % 2),
            true => (index / 16 * CORE_CHUNKS, index % 16),
        }
    }

    /// The layout of the fragments that a warp's chunks make, when they are laid end to end.
    fn layout(&self, role: MatrixRole, element: MmaType) -> FragmentLayout {
        let k = LINE_BITS / element.bits();
        let per_chunk = k / 2;
        let per_register = element.per_register();
        let lines = self.lines as usize;
        let extent = if role == MatrixRole::A {
            (lines, k)
        } else {
            (k, lines)
        };
        FragmentLayout::tabulate(element, extent, &|index, lane| {
            let position = (index / per_register * 32 + lane) * per_register + index % per_register;
            let (line, place) = self.chunk((position / per_chunk) as u32);
            let (line, depth) = match self.is_transposed {
                false => (
                    line as usize,
                    place as usize * per_chunk + position % per_chunk,
                ),
                true => (line as usize + position % per_chunk, place as usize),
            };
            if role == MatrixRole::A {
                (line, depth)
            } else {
                (depth, line)
            }
        })
    }

    /// The address that a descriptor names in a block's shared memory, and that of each chunk which
    /// the `warp`th warp of a warpgroup reads.
    #[inline(never)]
    pub fn chunk_addresses(&self, descriptor: u64, warp: usize) -> (u32, Vec<u32>) {
        let field = |shift: u32| ((descriptor >> shift) as u32 & 0x3fff) * CHUNK_BYTES;
        let start = field(0);
        let leading = field(16);
        let stride = field(32);
        let pattern_start = (descriptor >> 49) as u32 % 8 * 128;
        // With no swizzle, the chunks of a core matrix lie side by side.
        let pitch = [CHUNK_BYTES, 128, 64, 32][(descriptor >> 62) as usize];
        let is_swizzled = pitch != CHUNK_BYTES;
        let address = |index| {
            let (line, place) = self.chunk(index);
            let line = line + warp as u32 * self.lines_per_warp;
            let core = line / CORE_CHUNKS;
            let offset = match (self.is_transposed, is_swizzled) {
                (false, false) => core * stride + line % CORE_CHUNKS * pitch + place * leading,
                (false, true) => core * stride + line % CORE_CHUNKS * pitch + place * CHUNK_BYTES,
                (true, false) => {
                    core * stride + place % CORE_CHUNKS * pitch + place / CORE_CHUNKS * leading
                }
                (true, true) => {
                    let across = pitch / CHUNK_BYTES;
                    core % across * CHUNK_BYTES
                        + core / across * leading
                        + place % CORE_CHUNKS * pitch
                        + place / CORE_CHUNKS * stride
                }
            };
            swizzle((start + offset).wrapping_sub(pattern_start), pitch).wrapping_add(pattern_start)
        };
        (start, (0..2 * self.lines).map(address).collect())
    }
}

/// One warp's share of a `wgmma.mma_async`.
pub(crate) struct WarpgroupProduct {
    product: MatrixProduct,
    /// `None` if A is in registers.
    pub a: Option<SharedMatrix>,
    pub b: SharedMatrix,
    /// Whether one factor is negated, and not both.
    is_negated: bool,
}

impl WarpgroupProduct {
    /// Also gives the operands D and A. The third operand is B's descriptor, and the fourth `scale-d`.
    pub fn decode<'a>(
        instruction: &Instruction<'a>,
        modifiers: &mut Modifiers<'a>,
    ) -> Result<(Self, [TypedOperand<'a>; 2])> {
        let unsupported = || instruction.unsupported();
        let MmaShape { m, n, k } = MmaShape::decode(modifiers)?;
        let mut next_type = || modifiers.take(MmaType::parse).ok_or_else(unsupported);
        let [d, a, b] = [next_type()?, next_type()?, next_type()?];
        let summation = summation(modifiers, k, [d, a, b]).ok_or_else(unsupported)?;
        let is_float = d != MmaType::S32;
        let n_step = if is_float || n <= 32 { 8 } else { 16 };
        if modifiers.flag("sp")
            || m != ROWS
            || k != LINE_BITS / a.bits()
            || !(1..=MAX_COLUMNS).contains(&n)
            || !n.is_multiple_of(n_step)
        {
            return Err(unsupported());
        }
        let [d_operand, a_operand, _, _, immediates @ ..] = instruction.operands else {
            return Err(instruction.wrong_operand_count());
        };
        let a_is_shared = !matches!(a_operand, Operand::Vector(_));
        let mut immediates = immediates
            .iter()
            .map(|operand| operand.constant(Type::S64).map(u64::cast_signed));
        // Each immediate that the form has is one of two values. This says whether it is the second.
        let mut choice = |is_there: bool, values: [i64; 2]| match is_there
            .then(|| immediates.next().flatten())
        {
            None => Ok(false),
            Some(Some(value)) if values.contains(&value) => Ok(value == values[1]),
            Some(_) => Err(instruction.malformed("has the wrong operands")),
        };
        let is_negated = choice(is_float, [1, -1])? != choice(is_float, [1, -1])?;
        let may_transpose = a.bits() == 16;
        let shared_a = SharedMatrix {
            lines: WARP_ROWS as u32,
            lines_per_warp: WARP_ROWS as u32,
            is_transposed: choice(may_transpose && a_is_shared, [0, 1])?,
        };
        let shared_b = SharedMatrix {
            lines: n as u32,
            lines_per_warp: 0,
            is_transposed: choice(may_transpose, [0, 1])?,
        };
        if immediates.next().is_some() {
            return Err(instruction.wrong_operand_count());
        }
        let shape = MmaShape { m: WARP_ROWS, n, k };
        let product = MatrixProduct {
            shape,
            summation,
            a: match a_is_shared {
                true => shared_a.layout(MatrixRole::A, a),
                false => FragmentLayout::tiled(MmaShape { n: 8, ..shape }, MatrixRole::A, a),
            },
            b: shared_b.layout(MatrixRole::B, b),
            c: FragmentLayout::side_by_side(n, d),
            d: FragmentLayout::side_by_side(n, d),
            sparsity: None,
        };
        let operands = [
            product.d.typed(instruction, d_operand)?,
            match a_is_shared {
                true => (a_operand.clone(), Type::B64),
                false => product.a.typed(instruction, a_operand)?,
            },
        ];
        let a = a_is_shared.then_some(shared_a);
        Ok((
            Self {
                product,
                a,
                b: shared_b,
                is_negated,
            },
            operands,
        ))
    }

    /// Computes the rows of D from those of A, B and C.
    pub fn run(&self, sources: &mut [Fragment], results: &mut [Fragment]) {
        if self.is_negated {
            let a = &self.product.a;
            let bits = a.element.bits();
            let signs = (bits - 1..32)
                .step_by(bits)
                .fold(0, |signs, bit| signs | 1 << bit);
            for word in sources[..a.register_rows()]
                .iter_mut()
                .flat_map(|row| &mut row.bits)
            {
                *word ^= signs;
            }
        }
        self.product.run(sources, results);
    }
}

/// How the products are summed, or `None` if the types of D, A and B do not go together.
fn summation(modifiers: &mut Modifiers<'_>, k: usize, types: [MmaType; 3]) -> Option<Summation> {
    use Format::{BF16, E4M3, E5M2, F16, F32, TF32};
    use MmaType::{Float, Integer};
    let (d, factors, precision) = match types {
        [MmaType::S32, MmaType::B1, MmaType::B1] => {
            return (modifiers.flag("and") && modifiers.flag("popc"))
                .then_some(Summation::Integer(IntegerSum::Wrapping));
        }
        [
            MmaType::S32,
            Integer { bits: 8, .. },
            Integer { bits: 8, .. },
        ] => {
            return Some(Summation::Integer(IntegerSum::decode(modifiers)));
        }
        [Float(d), Float(a), Float(b)] => match [d, a, b] {
            [F16 | F32, E4M3 | E5M2, E4M3 | E5M2] => (d, [a, b], Precision::Fp8),
            [F16 | F32, F16, F16] | [F32, BF16, BF16] | [F32, TF32, TF32] => {
                (d, [a, b], Precision::Full)
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(Summation::Fused {
        factors,
        steps: [(0..k.min(LINE_BITS)).collect(), Vec::new()],
        accumulator: d,
        adds_c_last: false,
        precision,
    })
}
