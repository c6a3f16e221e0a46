//! Where in a kernel a finding happened.

use std::sync::Arc;

use crate::memory_model::{Direction, Strength};

/// A line of the source that the PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The path as the PTX's `.file` directive gives it.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
}

/// One instruction's part in a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// What happened here.
    pub role: Role,
    /// The instruction's line, then each line that it was inlined into or called from. It is empty
    /// if the PTX has no line information.
    pub frames: Vec<Location>,
    /// The instruction's line in the PTX text.
    pub ptx_line: u32,
    /// The coordinates of the block that ran it.
    pub block: [u32; 3],
    /// The coordinates of the thread in that block.
    pub thread: [u32; 3],
}

/// A read or a write, and its strength.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessKind {
    /// Whether it writes.
    pub direction: Direction,
    /// Whether it is plain, volatile or atomic.
    pub strength: Strength,
}

impl AccessKind {
    pub(crate) const fn plain(direction: Direction) -> Self {
        Self {
            direction,
            strength: Strength::Weak,
        }
    }
}

/// What happened at a [`Site`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// An access to memory.
    Access {
        /// Its direction and strength.
        kind: AccessKind,
        /// How many bytes each lane accessed, if that is known.
        bytes: Option<usize>,
    },
    /// An access that is wider than its variable's declared alignment.
    WideAccess,
    /// An asynchronous copy, which reads or writes the bytes in question.
    Copy(Direction),
    /// A `wgmma`, which reads the bytes in question.
    ProductRead,
    /// A `wgmma`, whose registers are in question.
    Product,
    /// An instruction reads or writes a register.
    RegisterUse(Direction),
    /// A bulk copy, whose report to its mbarrier is in question.
    CopyToMbarrier,
    /// An mbarrier is told how many bytes to expect.
    ExpectsBytes,
    /// An undefined value decided something.
    UndefinedUse,
    /// An undefined value was stored.
    UndefinedStore,
    /// An undefined value began, as a read of memory that nothing had written.
    UnwrittenRead,
    /// An undefined value began, as a read of a register that nothing had set.
    UnsetRegisterRead,
    /// An undefined value began, as a shuffle from a lane that did not take part.
    ShuffleFromAbsentLane,
    /// An undefined value began, as a read of the destination of a copy in flight.
    UnawaitedCopyRead,
    /// An undefined value began, as the result of an instruction that faulted.
    EarlierFault,
    /// An operation on an mbarrier.
    MbarrierUse,
    /// A shuffle, a vote or a matrix instruction.
    WarpInstruction,
    /// One of several barriers that should be the same.
    DivergentBarrier,
    /// A thread waits at a barrier.
    WaitsAtBarrier,
    /// A thread polls an mbarrier.
    WaitsAtMbarrier,
    /// A thread waits for other lanes of its warp.
    WaitsForLanes,
    /// A thread waits at its cluster's barrier.
    WaitsForCluster,
    /// A warp waits for the others of its warpgroup.
    WaitsForWarpgroup,
    /// A warp waits in `setmaxnreg`.
    WaitsForRegisters,
    /// A thread loops.
    Spins,
    /// A call or an `alloca`.
    Call,
    /// `trap`.
    Trap,
    /// An instruction whose operands the ISA forbids.
    IllegalInstruction,
    /// A failed `assert`.
    Assertion,
}
