//! One operation, which is what the interpreter dispatches on.

use super::call::CallOp;
use super::copy::{AsyncCopy, BulkBytes, BulkCopy, TensorMapOp};
use super::memory::{Address, Atomic, LoadStore};
use super::register::Reg;
use super::sync::{Barrier, Mbarrier};
use super::warp::{Matrix, WarpCollective};
use super::warpgroup::WarpgroupOp;
use crate::compute::{Compute, MAX_RESULTS, MAX_SOURCES};
use crate::mask::ByteMask;
use crate::memory_model::{MemoryOrder, Proxy, Scope};
use crate::operation::TaintFlow;

/// An operation. One PTX instruction decodes to any number of them, and most to one.
pub(crate) struct Op {
    pub guard: Option<GuardPredicate>,
    pub kind: OpKind,
}

/// The `@p` or `@!p` before an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GuardPredicate {
    pub predicate: Reg,
    pub negated: bool,
}

/// A pure function of each lane's registers.
pub(crate) struct AluOp {
    pub compute: Compute,
    /// Those past `compute.source_rows` name a constant, so all of them can be read.
    pub sources: [Reg; MAX_SOURCES],
    /// The bytes that are read in each source.
    pub source_bytes: [ByteMask; MAX_SOURCES],
    pub results: [Reg; MAX_RESULTS],
    /// The size of the first result.
    pub result_bytes: u8,
    pub flow: TaintFlow,
}

/// What an operation does.
// The explicit tag makes dispatch one indexed jump.
#[repr(u8)]
pub(crate) enum OpKind {
    Alu(AluOp),
    /// Copies one or two rows.
    Move {
        to: [Reg; 2],
        from: [Reg; 2],
        rows: usize,
    },
    /// `selp`, on one or two rows.
    Select {
        to: [Reg; 2],
        yes: [Reg; 2],
        no: [Reg; 2],
        predicate: Reg,
        rows: usize,
    },
    Load(LoadStore),
    Store(LoadStore),
    Atomic(Box<Atomic>),
    /// `discard`.
    Discard(Address),
    Fence {
        scope: Scope,
        order: MemoryOrder,
    },
    /// `fence.proxy`, for one of the proxies that it may name.
    ProxyFence(Proxy),
    /// `griddepcontrol.wait`.
    AwaitPrerequisite,
    /// Jumps to the operation with this index.
    Branch(usize),
    /// `brx.idx`.
    Switch {
        index: Reg,
        targets: Vec<usize>,
    },
    Call(Box<CallOp>),
    Return,
    Exit,
    Trap,
    /// `nanosleep`.
    Sleep(Reg),
    Barrier(Barrier),
    /// `barrier.cluster.arrive`.
    ClusterArrive {
        is_relaxed: bool,
    },
    ClusterWait,
    WarpCollective(Box<WarpCollective>),
    Matrix(Box<Matrix>),
    Warpgroup(WarpgroupOp),
    AsyncCopy(Box<AsyncCopy>),
    TensorMap(Box<TensorMapOp>),
    Mbarrier(Box<Mbarrier>),
    ActiveMask(Reg),
    /// Writes the time to two rows.
    Clock(Reg),
    /// Writes the two rows of the address of one of the running function's `locals`.
    LocalAddress {
        to: Reg,
        local: usize,
        offset: i64,
    },
    /// Writes the two rows of the address of new local memory.
    Alloca {
        to: Reg,
        size: Reg,
    },
    StackSave(Reg),
    StackRestore(Reg),
}

impl OpKind {
    /// Whether what it does depends on more of a shared address than its alignment to 16 bytes.
    pub fn sees_shared_addresses(&self) -> bool {
        match self {
            Self::AsyncCopy(copy) => matches!(
                **copy,
                AsyncCopy::Bulk(BulkCopy {
                    bytes: BulkBytes::Tensor(_),
                    ..
                })
            ),
            _ => self.is_async_product(),
        }
    }

    pub fn is_async_product(&self) -> bool {
        matches!(self, Self::Warpgroup(WarpgroupOp::Product(_)))
    }
}
