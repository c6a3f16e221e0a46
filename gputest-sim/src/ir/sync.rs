//! Barriers, and the mbarrier objects in shared memory.

use super::memory::Address;
use super::register::Reg;

/// How `bar.red` combines the threads' predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Count,
    All,
    Any,
}

/// The part of `bar.red` that other barriers lack.
#[derive(Clone, Copy)]
pub(crate) struct BarrierReduction {
    pub kind: Reduction,
    pub result: Reg,
    pub predicate: Reg,
}

/// `bar` or `barrier`.
pub(crate) struct Barrier {
    pub id: Reg,
    /// How many threads take part, if that is not the whole block.
    pub threads: Option<Reg>,
    /// This is false for `bar.arrive`.
    pub waits: bool,
    /// Whether every thread must come to this very instruction.
    pub aligned: bool,
    pub reduction: Option<BarrierReduction>,
}

/// What an instruction does to an mbarrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MbarrierKind {
    Init,
    Invalidate,
    /// The operand is a count of arrivals, or of bytes if `expects_bytes`.
    Arrive {
        drops: bool,
        expects_bytes: bool,
    },
    ExpectBytes,
    CompleteBytes,
    /// Arrives when the thread's earlier asynchronous copies are done.
    ArriveAfterCopies {
        counted: bool,
    },
    /// The operand's lowest bit is the parity of the phase that is awaited.
    Test,
}

impl MbarrierKind {
    /// Whether a thread may do this to an mbarrier of another block in its cluster.
    pub fn may_be_remote(self) -> bool {
        matches!(
            self,
            Self::Arrive { .. } | Self::ExpectBytes | Self::CompleteBytes
        )
    }

    pub fn expects_bytes(self) -> bool {
        matches!(
            self,
            Self::ExpectBytes
                | Self::Arrive {
                    expects_bytes: true,
                    ..
                }
        )
    }
}

/// `mbarrier`, or `cp.async.mbarrier.arrive`.
pub(crate) struct Mbarrier {
    pub kind: MbarrierKind,
    pub address: Address,
    pub operand: Reg,
    pub results: Vec<Reg>,
    /// Whether it is `.relaxed`, and so neither releases nor acquires.
    pub is_relaxed: bool,
}
