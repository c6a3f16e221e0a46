//! Each thing that can be wrong with a kernel, with the facts that a report gives.

use super::kind::FindingKind;
use super::object::{Object, ObjectOffset};
use super::site::AccessKind;
use crate::memory_model::{Direction, Proxy};

/// What went wrong. It displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// An access that was dropped.
    BadAccess {
        /// Whether it would have written.
        direction: Direction,
        /// Its size.
        bytes: usize,
        /// What is wrong with its address.
        problem: AddressFault,
    },
    /// An access that is aligned, though its variable's declaration does not promise that.
    UndeclaredAlignment {
        /// Its first byte.
        at: ObjectOffset,
        /// Its size.
        bytes: usize,
        /// The variable's alignment.
        declared: usize,
    },
    /// Two accesses that nothing orders.
    Race {
        /// How bad it is.
        class: RaceClass,
        /// The first byte of the later access.
        at: ObjectOffset,
        /// The access that ran first in this schedule.
        earlier: AccessKind,
        /// The access that ran second.
        later: AccessKind,
        /// How far apart their threads are.
        threads: ThreadRelation,
        /// Whether either is an asynchronous copy.
        involves_copy: bool,
    },
    /// A write to bytes that an asynchronous copy has not finished with.
    WriteUnderCopy {
        /// How bad it is.
        class: RaceClass,
        /// The first byte of the write.
        at: ObjectOffset,
        /// What the copy does with them.
        copy: Direction,
        /// What would have ended the copy.
        missing: MissingWait,
    },
    /// An access through a proxy to what a thread has used, with no fence for that proxy between them.
    UnfencedProxy {
        /// The first byte of the access.
        at: ObjectOffset,
        /// What the thread did.
        earlier: Direction,
        /// Whether the access only replaces bytes of shared memory. It then warns.
        overwrites_shared: bool,
        /// The way that it takes.
        proxy: Proxy,
    },
    /// An instruction used a register of a `wgmma` that was in flight.
    PendingRegister {
        /// The register.
        register: Object,
        /// What the instruction did with it.
        direction: Direction,
        /// Whether it is part of the accumulator. Otherwise it is part of A.
        is_accumulator: bool,
    },
    /// A warp ran `wgmma.mma_async` before its first `wgmma.fence`.
    UnfencedProduct,
    /// An access to the shared memory of another block, which may not be running.
    AbsentBlock {
        /// Its first byte.
        at: ObjectOffset,
        /// That block's rank in the cluster.
        rank: usize,
        /// Why it may not be running.
        absence: Absence,
    },
    /// A block exited before its own bulk copy had finished with its shared memory.
    ExitUnderCopy {
        /// The copy's first byte there.
        at: ObjectOffset,
        /// What the copy does with it.
        copy: Direction,
        /// What would have ended the copy.
        missing: MissingWait,
    },
    /// A dependent launch touched memory that the launch before it may still be using.
    BeforePrerequisite {
        /// The first byte that both touch.
        at: ObjectOffset,
        /// What this launch does with it.
        later: Direction,
        /// What the launch before it does.
        earlier: Direction,
        /// The name in the PTX of that launch's kernel.
        kernel: String,
    },
    /// An undefined value decided something.
    UndefinedUse {
        /// What it decided.
        usage: Usage,
        /// Where it came from.
        cause: UndefinedCause,
    },
    /// An undefined value was stored, and then looked at from the host.
    UndefinedStore {
        /// Where it was stored.
        at: ObjectOffset,
        /// Where it came from.
        cause: UndefinedCause,
    },
    /// The mbarrier here was used before `mbarrier.init`.
    UninitialisedMbarrier(ObjectOffset),
    /// The mbarrier here was used after something else had written to its bytes.
    OverwrittenMbarrier(ObjectOffset),
    /// The mbarrier here was signalled for its next phase, while a copy may still hold up this one.
    UnawaitedPhase(ObjectOffset),
    /// Threads of one block wait at different barriers.
    DivergentBarrier,
    /// A lane ran a warp instruction whose mask leaves it out.
    LaneNotInMask {
        /// The lane.
        lane: usize,
        /// The opcode with its modifiers.
        instruction: String,
        /// The mask that the lane gave.
        mask: u32,
    },
    /// Only part of a warp ran a matrix instruction.
    PartialWarp {
        /// How many lanes ran it.
        lanes: usize,
    },
    /// Every thread that is left in a block, or in a cluster, waits.
    Deadlock {
        /// How many are left.
        threads: usize,
        /// How many blocks the cluster has.
        blocks: usize,
        /// The first few mbarriers at which they wait.
        mbarriers: Vec<AwaitedMbarrier>,
    },
    /// Every thread waits, and an mbarrier that has all its arrivals has the wrong count of bytes.
    TransactionCount {
        /// The mbarrier.
        at: ObjectOffset,
        /// How many more bytes it expects than copies have brought. This may be negative.
        missing: i64,
    },
    /// No block ended within the budget.
    StepBudget {
        /// The budget.
        steps: u64,
    },
    /// A thread passed the limit on calls or on local memory.
    StackOverflow {
        /// The calls in progress.
        depth: usize,
        /// The size of CUDA's stack, if that is the limit which it passed.
        stack_bytes: Option<usize>,
    },
    /// The kernel ran `trap`.
    Trap,
    /// An instruction had an operand that the ISA forbids.
    IllegalOperand(IllegalOperand),
    /// An `assert` of this expression failed.
    Assert(String),
    /// A real GPU stopped the kernel.
    GpuError {
        /// The class that the driver's error belongs to.
        kind: FindingKind,
        /// The driver's name and description of the error.
        error: String,
    },
    /// On a real GPU, the kernel changed this read-only argument.
    ReadOnlyChanged(Object),
    /// On a real GPU, the kernel changed bytes beside an argument.
    WroteOutside {
        /// The argument.
        object: Object,
        /// Its size in bytes.
        len: usize,
        /// Which side of it changed.
        side: OverrunSide,
        /// The offset from its first byte of the last byte that changed, if that is known.
        last_offset: Option<i64>,
    },
}

/// An mbarrier at which threads wait in vain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AwaitedMbarrier {
    /// Where it lies.
    pub at: ObjectOffset,
    /// How many of its phases are complete.
    pub phase: u32,
    /// How many arrivals this phase has had, and how many it needs.
    pub arrivals: [u32; 2],
}

/// Why a block may not be running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// Nothing orders the access after its start.
    NotStarted,
    /// Nothing orders the access before its exit.
    Exited,
}

/// One side of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverrunSide {
    /// At lower addresses.
    BeforeStart,
    /// At higher addresses.
    PastEnd,
}

/// What is wrong with an address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressFault {
    /// It lies this many bytes from a null pointer.
    Null(i32),
    /// It is not a multiple of the access's size.
    Misaligned {
        /// Where the access starts.
        at: ObjectOffset,
        /// How far the object starts past a multiple of that size.
        object_skew: usize,
    },
    /// It lies in memory that may only be read.
    ReadOnly(ObjectOffset),
    /// It lies before the nearest object.
    BeforeStart(ObjectOffset),
    /// The access ends past the nearest object.
    PastEnd {
        /// Where the access starts.
        at: ObjectOffset,
        /// The size of the object in bytes.
        len: usize,
    },
    /// An instruction for global memory was given this shared or local address.
    NotGlobal(u64),
    /// This shared address is near no variable.
    NoSharedVariable(u64),
    /// An instruction for the block's own shared memory was given that of another block.
    OtherBlock {
        /// Where the access starts.
        at: ObjectOffset,
        /// That block's rank in the cluster.
        rank: u32,
    },
    /// It comes from a `mapa` to a rank that the cluster, of this many blocks, lacks.
    NoBlock(u32),
    /// This local address is in no frame of a call in progress.
    NoLocalFrame(u64),
    /// This address is in no allocation, or in one that was freed.
    NoAllocation(u64),
    /// This address is in a buffer that the launch was not given.
    NotPassed(u64),
}

/// How bad a race is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceClass {
    /// Its order may change a result.
    DataRace,
    /// It only concerns writes of one value.
    SameValue,
    /// It is within one warp, and lockstep would order it.
    WarpSynchronous,
    /// The write was released, and the read would be ordered after it but for a missing fence.
    Unfenced,
    /// The read is non-coherent, so nothing can order it after a write of its own launch.
    NonCoherent,
}

/// The wait that would end an asynchronous copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MissingWait {
    /// The copy is in no group yet.
    CommitAndGroup,
    /// `cp.async.wait_group`.
    Group,
    /// `cp.async.bulk.wait_group`.
    BulkGroup,
    /// `cp.async.bulk.wait_group.read`.
    BulkGroupReads,
    /// A wait at the mbarrier to which it reports.
    Mbarrier,
    /// `wgmma.wait_group`, for what is no copy but a `wgmma`.
    Products,
}

impl RaceClass {
    pub(crate) fn kind(self) -> FindingKind {
        match self {
            Self::DataRace | Self::NonCoherent => FindingKind::Race,
            Self::Unfenced => FindingKind::Unfenced,
            Self::SameValue => FindingKind::SameValueWrite,
            Self::WarpSynchronous => FindingKind::WarpSynchronous,
        }
    }
}

/// How far apart two threads are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadRelation {
    /// They are one thread.
    SameThread,
    /// They are lanes of one warp.
    SameWarp,
    /// They are in different warps of one block.
    SameBlock,
    /// They are in different blocks of one cluster, and meet in its shared memory.
    SameCluster,
    /// They are in different blocks.
    DifferentBlocks,
}

/// What an undefined value decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// A branch, or the guard predicate of an instruction.
    Branch,
    /// An address.
    Address,
    /// The target of an indirect call.
    CallTarget,
    /// The size of an `alloca`.
    AllocaSize,
    /// The mask of a warp instruction.
    MemberMask,
    /// The number of a barrier.
    BarrierNumber,
    /// A barrier's count of threads.
    BarrierThreads,
    /// The count or the phase that is given to an mbarrier.
    MbarrierOperand,
    /// The size of an asynchronous copy.
    CopySize,
    /// The blocks that a copy goes to.
    MulticastMask,
    /// A tensor map, or the coordinates of a tile.
    TensorTile,
    /// Whether a `wgmma` adds to its accumulator.
    Accumulation,
}

/// Where an undefined value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UndefinedCause {
    /// Memory that nothing had written.
    Unwritten(ObjectOffset),
    /// A register that nothing had set.
    UnsetRegister(Object),
    /// This lane, which did not take part in a shuffle.
    AbsentLane(usize),
    /// The destination of an asynchronous copy that was not awaited.
    UnawaitedCopy(ObjectOffset, MissingWait),
    /// An instruction that has a finding of its own, and gave no value.
    EarlierFault,
}

/// An operand that the ISA forbids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IllegalOperand {
    /// `brx.idx` indexes past its table.
    JumpIndex {
        /// The index.
        index: u32,
        /// The length of the table.
        labels: usize,
    },
    /// An indirect call goes to an undefined address.
    UndefinedCallTarget,
    /// An indirect call goes to this address, where there is no function.
    CallTarget(u64),
    /// There is no barrier of this number.
    BarrierNumber(usize),
    /// A barrier counts this many threads, which is no whole number of warps.
    BarrierThreads(usize),
    /// An mbarrier is not in shared memory.
    MbarrierSpace,
    /// An mbarrier is initialised with this count, which is out of range.
    MbarrierCount(i64),
    /// An mbarrier gets more arrivals in one phase than this many, which it needs.
    MbarrierArrivals(i64),
    /// An mbarrier would await this many bytes, which is out of range.
    MbarrierBytes(i64),
    /// An mbarrier of another block is initialised, invalidated or waited at.
    RemoteMbarrier,
    /// A copy reports to an mbarrier in another block than the one that gets its bytes.
    MbarrierApartFromCopy,
    /// A thread arrives at the cluster's barrier twice before that is complete.
    SecondClusterArrival,
    /// A multicast has this mask, which names a block that the cluster lacks.
    MulticastMask(u32),
    /// A tensor map, or a copy through it, breaks the rule that this sentence states.
    TensorMap(String),
    /// `cp.async` would read more bytes than it writes.
    CopySourceSize {
        /// The bytes to read.
        source: u32,
        /// The bytes to write.
        destination: usize,
    },
    /// A bulk copy has this size, which is too large or no multiple of 16.
    BulkCopySize(u32),
    /// `free` is given this address, at which no live block from `malloc` starts.
    Free(u64),
}

impl AddressFault {
    pub(crate) fn kind(&self) -> FindingKind {
        match self {
            Self::Null(_) => FindingKind::NullPointer,
            Self::Misaligned { .. } => FindingKind::Misaligned,
            Self::ReadOnly(_) => FindingKind::ReadOnlyWrite,
            Self::BeforeStart(_)
            | Self::PastEnd { .. }
            | Self::NotGlobal(_)
            | Self::NoSharedVariable(_)
            | Self::OtherBlock { .. }
            | Self::NoBlock(_)
            | Self::NoLocalFrame(_)
            | Self::NoAllocation(_)
            | Self::NotPassed(_) => FindingKind::OutOfBounds,
        }
    }
}

impl Fault {
    /// The class of fault.
    #[must_use]
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::BadAccess { problem, .. } => problem.kind(),
            Self::WroteOutside { .. } => FindingKind::OutOfBounds,
            Self::UndeclaredAlignment { .. } => FindingKind::UndeclaredAlignment,
            Self::Race { class, .. } | Self::WriteUnderCopy { class, .. } => class.kind(),
            Self::UndefinedUse { .. }
            | Self::UndefinedStore { .. }
            | Self::OverwrittenMbarrier(_)
            | Self::UninitialisedMbarrier(_) => FindingKind::Undefined,
            Self::UnawaitedPhase(_) => FindingKind::Race,
            Self::DivergentBarrier => FindingKind::DivergentBarrier,
            Self::LaneNotInMask { .. } | Self::PartialWarp { .. } => FindingKind::MissingLane,
            Self::UnfencedProxy {
                overwrites_shared, ..
            } => FindingKind::of_unfenced_proxy(*overwrites_shared),
            Self::PendingRegister { .. } | Self::UnfencedProduct => FindingKind::PendingAccumulator,
            Self::AbsentBlock { .. } => FindingKind::ExitedBlock,
            Self::ExitUnderCopy { .. } => FindingKind::UnawaitedCopy,
            Self::BeforePrerequisite { .. } => FindingKind::DependentLaunch,
            Self::Deadlock { .. } | Self::TransactionCount { .. } => FindingKind::Deadlock,
            Self::StepBudget { .. } => FindingKind::StepBudget,
            Self::StackOverflow { .. } => FindingKind::StackOverflow,
            Self::Trap | Self::IllegalOperand(_) => FindingKind::Trap,
            Self::Assert(_) => FindingKind::Assert,
            Self::GpuError { kind, .. } => *kind,
            Self::ReadOnlyChanged(_) => FindingKind::ReadOnlyWrite,
        }
    }
}
