//! Asynchronous copies, and the tensor maps that some of them go through.

use super::memory::{Address, AtomicOperator};
use super::register::Reg;
use crate::syntax::Type;
use crate::tensor_map::Field;

/// The forms of `cp.async`, and `st.async` and `red.async`.
pub(crate) enum AsyncCopy {
    /// Copies `size` bytes, of which only the first `filled` are read and the rest are zero.
    Start {
        to: Address,
        from: Address,
        size: usize,
        filled: Reg,
    },
    Bulk(BulkCopy),
    /// Closes a group of the thread's copies.
    Commit(CopyQueue),
    Wait(GroupWait),
}

/// A copy that one thread hands to the hardware as a whole.
pub(crate) struct BulkCopy {
    pub bytes: BulkBytes,
    /// The mbarrier to which it reports. With none, it joins a group.
    pub barrier: Option<Address>,
    /// The mask of the ranks of the blocks that each get the bytes and the report.
    pub multicast: Option<Reg>,
    /// How it combines each element with the one that is there, unless it replaces that.
    pub reduction: Option<AtomicOperator>,
    /// The elements of a reduction, unless a tensor map says what they are.
    pub ty: Option<Type>,
}

/// What a [`BulkCopy`] moves.
pub(crate) enum BulkBytes {
    /// `cp.async.bulk`, with a size in bytes.
    Linear {
        to: Address,
        from: Address,
        size: Reg,
    },
    /// `cp.async.bulk.tensor`. It loads the tile if it has an mbarrier, and otherwise stores it.
    Tensor(Tile),
    /// `st.async` or `red.async`.
    Registers { to: Address, words: Vec<Reg> },
}

/// A box of a tensor, and its place in shared memory.
pub(crate) struct Tile {
    pub shared: Address,
    pub map: Address,
    pub coordinates: Vec<Reg>,
    pub is_im2col: bool,
    /// Only a load in that mode has these.
    pub im2col_offsets: Vec<Reg>,
}

/// A thread has two queues of groups of copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CopyQueue {
    Plain,
    Bulk,
}

/// `wait_group`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupWait {
    pub queue: CopyQueue,
    /// How many of the latest groups may stay in flight.
    pub pending: u64,
    /// Whether it waits only until the copies have read their sources.
    pub only_reads: bool,
}

/// The forms of `tensormap`.
pub(crate) enum TensorMapOp {
    Replace {
        map: Address,
        field: Field,
        /// The dimension, for a field that has several.
        ordinal: u32,
        value: [Reg; 2],
    },
    /// `tensormap.cp_fenceproxy`, which a whole warp runs as one.
    Publish { to: Address, from: Address },
}
