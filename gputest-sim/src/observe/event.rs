//! The events that the interpreter reports. They say what happened, and not what it means.

use std::ops::Range;

use crate::error::Result;
use crate::finding::MissingWait;
use crate::flow::Flow;
use crate::ir::{AtomicOperator, CopyQueue, GroupWait, MbarrierKind};
use crate::lanes::Row;
use crate::mask::{ByteMask, LaneMask, WarpMask};
use crate::memory::{AllocationId, Area, GlobalMemory};
use crate::memory_model::{MemoryOrder, Scope, Semantics};
use crate::report::{CodePoint, Reporter, Thread};

/// Receives the events of one launch. The interpreter is generic over it, so an event that is
/// ignored costs nothing.
pub(crate) trait Observer {
    /// What the observer keeps for each block in progress.
    type Block;

    /// Makes room for one more block in progress.
    fn new_block(&mut self, shared_sizes: &[usize]) -> Self::Block;

    /// The grid's `index`th block starts. `block` is new, or was that of a block that has ended.
    fn start_block(&mut self, block: &mut Self::Block, index: u32);

    /// Lanes have accessed shared or global memory. Local memory is private, and is not reported.
    ///
    /// Gives what they have read too early, which has no defined value.
    fn access(
        &mut self,
        block: &mut Self::Block,
        access: &Access,
        context: Context,
    ) -> Vec<EarlyRead>;

    /// The fast path is about to make a plain load or store with a whole warp.
    ///
    /// It does not know which lanes will leave memory unchanged. An observer that cannot settle the
    /// access at once gives `None`. The general path then makes it, and calls [`Self::access`].
    fn try_access(
        &mut self,
        block: &mut Self::Block,
        access: &Access,
        context: Context,
    ) -> Option<()>;

    /// Threads have synchronised.
    fn sync(&mut self, block: &mut Self::Block, event: SyncEvent);

    /// Threads have waited for groups of their own copies.
    fn await_copies(
        &mut self,
        block: &mut Self::Block,
        threads: WarpLanes,
        wait: GroupWait,
        context: Context,
    );

    /// Whether it wants [`Self::count`]. Only the general path calls that, so it is then the only one.
    fn is_counting(&self) -> bool;

    /// Lanes have come to an operation. Its guard holds, or it chooses its first value, in some of them.
    fn count(&mut self, pc: usize, reached: LaneMask, held: LaneMask);

    /// Lanes that were counted must wait, and will come to the operation again.
    fn take_back(&mut self, pc: usize, lanes: LaneMask);

    /// The kernel has freed a block from `malloc`.
    fn free(&mut self, allocation: AllocationId);

    /// Each of a block's warps has had a turn. An error ends the launch.
    fn end_round(&mut self, block: &Self::Block) -> Result<()>;

    /// The launch has ended, at its last block or at a fatal finding.
    fn finish(self, reporter: &mut Reporter);
}

/// What an observer needs in order to judge an access and to report a finding.
pub(crate) struct Context<'c, 'a> {
    pub global: &'c GlobalMemory<'a>,
    pub reporter: &'c mut Reporter<'a>,
    pub flow: &'c mut Flow<'a>,
}

/// One lane's read of bytes that an asynchronous copy may not have written yet.
pub(crate) struct EarlyRead {
    pub lane: usize,
    /// Counted from the lane's first.
    pub bytes: ByteMask,
    /// The instruction and the thread that started the copy.
    pub copy: CodePoint,
    pub starter: Thread,
    pub missing: MissingWait,
}

/// How threads learn that an asynchronous operation has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Completion {
    /// It joins its thread's next group in this queue.
    Group(CopyQueue),
    /// It reports to the mbarrier at this shared address.
    Mbarrier(u32),
}

/// The most bytes that one lane touches in one access.
pub(crate) const WIDEST_ACCESS: usize = 1 << 10;

/// The bytes that some lanes of a warp touch in one [`Area`].
#[derive(Clone, Copy)]
pub(crate) struct Footprint<'a> {
    pub lanes: LaneMask,
    /// A lane's bytes start at `base` plus its offset.
    pub base: usize,
    pub offsets: &'a Row,
    /// Bytes for each lane. It is a power of two, and each lane is aligned to it.
    pub size: usize,
}

impl Footprint<'_> {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.base + self.offsets[lane] as usize
    }
}

/// What one instruction does to one [`Area`]. It makes several if its lanes point into several.
pub(crate) struct Access<'a> {
    pub at: CodePoint,
    pub warp: usize,
    pub op: MemoryOp,
    pub area: Area,
    /// The generic address of the area's first byte.
    pub area_address: u64,
    pub footprint: Footprint<'a>,
    /// Offsets in the area that cover the bytes of every lane.
    pub span: Range<usize>,
    /// Whether all 32 lanes take part, each with the bytes that follow those of the lane before.
    pub is_coalesced: bool,
    /// The lanes whose write left the bytes as they were.
    pub unchanged: LaneMask,
    /// How it ends, if it goes on after its instruction.
    pub completion: Option<Completion>,
}

/// The instruction that made an [`Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryOp {
    Load(Semantics),
    Store(Semantics),
    /// `atom` or `red`.
    Atomic {
        semantics: Semantics,
        operator: AtomicOperator,
        /// Whether any instruction reads the value that it returns.
        result_is_read: bool,
    },
    Mbarrier(MbarrierKind),
}

/// Some lanes of one warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WarpLanes {
    pub warp: usize,
    pub lanes: LaneMask,
    /// The warp's lanes that have not exited.
    pub live: LaneMask,
}

impl WarpLanes {
    pub fn is_whole_warp(self) -> bool {
        self.lanes == self.live
    }
}

/// A way in which threads of a block synchronise. An mbarrier is named by its shared address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SyncEvent {
    /// `fence` or `membar`.
    Fence {
        threads: WarpLanes,
        scope: Scope,
        order: MemoryOrder,
    },
    /// `__syncwarp`.
    WarpBarrier(WarpLanes),
    /// A shuffle, a vote, a match, a reduction or an election.
    WarpCollective(WarpLanes),
    /// The start or the end of `mma`, `ldmatrix` or `stmatrix`.
    Matrix(WarpLanes),
    /// The start or the end of `wmma.load` or `wmma.store`.
    WmmaTransfer(WarpLanes),
    /// A warp has passed a barrier without waiting, by `bar.arrive`.
    BarrierArrival { barrier: usize, warp: usize },
    /// A barrier has opened for the warps that waited at it.
    BarrierOpened {
        barrier: usize,
        waiting: WarpMask,
        is_whole_block: bool,
    },
    /// Threads have closed a group of their copies.
    CopiesCommitted {
        threads: WarpLanes,
        queue: CopyQueue,
    },
    /// An mbarrier has been initialised.
    MbarrierInit { address: u32 },
    /// Threads are about to arrive at an mbarrier, or to change its count of bytes.
    MbarrierSignal {
        address: u32,
        threads: WarpLanes,
        kind: MbarrierKind,
        is_relaxed: bool,
    },
    /// An mbarrier has gone on to its next phase.
    MbarrierPhaseComplete { address: u32 },
    /// Threads have found that the phase which they wait for is complete.
    MbarrierWaited {
        address: u32,
        threads: WarpLanes,
        is_relaxed: bool,
    },
}
