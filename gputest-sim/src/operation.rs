//! What an instruction means, in the form that `isa` and `tensor` hand to the decoder.
//!
//! An operation here still names its operands as the PTX does. The decoder resolves them to rows.

use crate::compute::Compute;
use crate::lanes::{LANES, Row};
use crate::mask::LaneMask;
use crate::shared_matrix::SharedMatrix;
use crate::syntax::{Operand, Space, Type};

/// An operand and the type that it is read or written as. The type decides how many rows it has,
/// and how a constant is encoded.
pub(crate) type TypedOperand<'a> = (Operand<'a>, Type);

/// How undefined bytes of the sources reach the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaintFlow {
    /// Any undefined byte makes every result undefined.
    Any,
    /// Each bit of a result is a function of at most one bit of each source, as in logic, shifts,
    /// permutes and integer widening. A byte is undefined if setting and clearing the undefined
    /// bytes can change it.
    Bits,
    /// Each half of the result comes from the same half of each source, as in packed pairs.
    Halves,
    /// The first source makes the upper half of the result, and the second the lower.
    Packs,
}

/// An instruction that computes each lane's results from that lane's sources.
pub(crate) struct AluOperation<'a> {
    /// Their rows, in order, are the results of `compute`.
    pub destinations: Vec<TypedOperand<'a>>,
    /// Their rows, in order, are the sources of `compute`.
    pub sources: Vec<TypedOperand<'a>>,
    pub compute: Compute,
    pub flow: TaintFlow,
}

/// How an atomic or a warp reduction combines the old value with an operand. Both are given as
/// zero-extended bits.
pub(crate) type Combine = fn(u64, u64) -> u64;

/// One row of a matrix fragment, with what is undefined in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fragment {
    pub bits: Row,
    /// For each byte of the word, lowest first, the lanes in which it is undefined.
    pub undefined: [LaneMask; 4],
}

impl Fragment {
    /// The lanes in which any byte is undefined.
    pub fn undefined_lanes(&self) -> LaneMask {
        let [a, b, c, d] = self.undefined;
        a | b | c | d
    }
}

/// Checked access to memory for all 32 lanes, at byte offsets from a [`TensorOperation`]'s address.
pub(crate) trait WarpMemory {
    /// Reads 1, 2 or 4 bytes a lane, into the low bytes of the row.
    fn load(&mut self, offsets: &[i64; LANES], size: usize) -> Fragment;
    /// Writes the low 1, 2 or 4 bytes of each lane.
    fn store(&mut self, offsets: &[i64; LANES], size: usize, value: &Fragment);
    /// Reports a misaligned access unless the address plus `offset` is a multiple of `bytes`.
    fn require_alignment(&mut self, offset: i64, bytes: u64);
}

/// Takes the sources' rows and fills the destinations', which start as defined zeros.
pub(crate) type TensorFunction =
    dyn Fn(&[Fragment], &mut [Fragment], &mut dyn WarpMemory) + Send + Sync;

/// An instruction that the 32 lanes of a warp run as one, after waiting for each other.
pub(crate) struct TensorOperation<'a> {
    /// A vector operand stands for its members, each of the given type.
    pub destinations: Vec<TypedOperand<'a>>,
    pub sources: Vec<TypedOperand<'a>>,
    /// The `[address]` operand of an instruction that touches memory.
    pub address: Option<(Operand<'a>, Space)>,
    pub run: Box<TensorFunction>,
}

/// Takes the rows of A, B and C, which it may change, and fills those of D.
pub(crate) type ProductFunction = dyn Fn(&mut [Fragment], &mut [Fragment]) + Send + Sync;

/// One warp's share of a `wgmma.mma_async`. A factor in shared memory is given to `run` as its chunks,
/// laid end to end in rows.
pub(crate) struct WarpgroupProduct {
    /// `None` if A is in registers.
    pub a: Option<SharedMatrix>,
    pub b: SharedMatrix,
    pub run: Box<ProductFunction>,
}
