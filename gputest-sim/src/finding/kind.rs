//! The classes of fault that a test can match and allow.

/// A class of kernel fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// An access before or past a buffer, a view, a shared array or a local frame.
    OutOfBounds,
    /// An access whose address is not a multiple of its size.
    Misaligned,
    /// An access through a null pointer.
    NullPointer,
    /// A write to an argument that was passed read-only.
    ReadOnlyWrite,
    /// A value that nothing defined reached a branch, an address or a checked output.
    Undefined,
    /// Two threads touch the same bytes, one of them writes, and nothing orders them.
    Race,
    /// A race between two writes of the same value. It warns.
    SameValueWrite,
    /// A race within one warp that only lockstep would order, as between volatile accesses. It warns.
    WarpSynchronous,
    /// Threads of one block wait at different barriers.
    DivergentBarrier,
    /// A lane runs a warp instruction whose mask leaves it out.
    MissingLane,
    /// Every thread that is left waits for one that will never come.
    Deadlock,
    /// The kernel did not end within its budget of steps.
    StepBudget,
    /// Calls nest deeper than the stack allows.
    StackOverflow,
    /// The kernel ran `trap`, or an instruction with operands that the ISA forbids.
    Trap,
    /// An `assert` in the kernel failed.
    Assert,
    /// An access that lacks only a fence: a plain read after the ticket or the shuffle that hands it its
    /// data, or a bulk copy over shared memory that threads have used. It warns.
    Unfenced,
    /// An access that is wider than its variable's declared alignment, and is aligned only by luck.
    /// It warns.
    UndeclaredAlignment,
    /// Host code made a call that can never be right, such as a second free of one allocation.
    InvalidCall,
    /// A bulk copy or a `wgmma` uses what a thread wrote, with no `fence.proxy` between them.
    ProxyFence,
    /// A register of a `wgmma` is used before the wait for it.
    PendingAccumulator,
    /// The shared memory of a block is in use when the block may have exited, or not have started.
    ExitedBlock,
    /// A dependent launch touches what the launch before it uses, before `griddepcontrol.wait`.
    DependentLaunch,
    /// A block exits before its own bulk copy has finished with its shared memory. It warns.
    UnawaitedCopy,
}

impl FindingKind {
    /// The class of a missing proxy fence. See [`Fault::UnfencedProxy`](super::Fault::UnfencedProxy).
    pub(crate) fn of_unfenced_proxy(overwrites_shared: bool) -> Self {
        if overwrites_shared {
            Self::Unfenced
        } else {
            Self::ProxyFence
        }
    }

    /// The name that reports and `allow(..)` use.
    #[must_use]
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out_of_bounds",
            Self::Misaligned => "misaligned",
            Self::NullPointer => "null_pointer",
            Self::ReadOnlyWrite => "read_only_write",
            Self::Undefined => "undefined",
            Self::Race => "race",
            Self::SameValueWrite => "same_value_write",
            Self::WarpSynchronous => "warp_synchronous",
            Self::DivergentBarrier => "divergent_barrier",
            Self::MissingLane => "missing_lane",
            Self::Deadlock => "deadlock",
            Self::StepBudget => "step_budget",
            Self::StackOverflow => "stack_overflow",
            Self::Trap => "trap",
            Self::Assert => "assert",
            Self::Unfenced => "unfenced",
            Self::UndeclaredAlignment => "undeclared_alignment",
            Self::InvalidCall => "invalid_call",
            Self::ProxyFence => "proxy_fence",
            Self::PendingAccumulator => "pending_accumulator",
            Self::ExitedBlock => "exited_block",
            Self::DependentLaunch => "dependent_launch",
            Self::UnawaitedCopy => "unawaited_copy",
        }
    }

    /// Whether a finding of this kind is printed and lets the test pass.
    #[must_use]
    pub fn is_warning(self) -> bool {
        matches!(
            self,
            Self::SameValueWrite
                | Self::WarpSynchronous
                | Self::Unfenced
                | Self::UndeclaredAlignment
                | Self::UnawaitedCopy
        )
    }

    /// Whether a finding of this kind ends the launch, so that allowing it would leave no result to
    /// check.
    #[must_use]
    pub fn is_fatal(self) -> bool {
        matches!(
            self,
            Self::Deadlock | Self::StepBudget | Self::StackOverflow | Self::Trap | Self::Assert
        )
    }
}
