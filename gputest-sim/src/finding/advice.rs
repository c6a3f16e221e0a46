//! What would mend each fault, where that can be told.

use super::fault::{
    Absence, AddressFault, Fault, MissingWait, RaceClass, ThreadRelation, UndefinedCause,
};
use super::object::Object;
use crate::memory_model::{Direction, Proxy, Strength};

const ALIGN: &str = "declare the variable with `alignas`, as large as its widest access";

impl Fault {
    /// The change to the kernel that would most likely mend it.
    #[must_use]
    pub fn advice(&self) -> Option<&'static str> {
        Some(match self {
            Self::Race {
                class,
                earlier,
                later,
                threads,
                involves_copy,
                ..
            } => {
                let are_strong = ![earlier.strength, later.strength].contains(&Strength::Weak);
                race(*class, *threads, are_strong, *involves_copy)
            }
            Self::UnfencedProxy { proxy, .. } => proxy_fence(*proxy),
            Self::PendingRegister { .. } => {
                "put `wgmma.commit_group` and a `wgmma.wait_group` that covers the group before it"
            }
            Self::UnfencedProduct => "put `wgmma.fence` before it",
            Self::AbsentBlock {
                absence: Absence::NotStarted,
                ..
            } => "put the cluster's `sync()` before the first use of another block's shared memory",
            Self::AbsentBlock {
                absence: Absence::Exited,
                ..
            }
            | Self::ExitUnderCopy {
                copy: Direction::Read,
                missing: MissingWait::Mbarrier,
                ..
            } => {
                "end the kernel with the cluster's `sync()`, after each block has waited for the copies \
                 that come to it"
            }
            Self::ExitUnderCopy {
                missing: MissingWait::Mbarrier,
                ..
            } => "a thread of the block must wait at the copy's mbarrier before the block exits",
            Self::BeforePrerequisite { .. } => {
                "put `griddepcontrol.wait`, which is `cudaGridDependencySynchronize()` in \
                 `<cuda_device_runtime_api.h>`, before it"
            }
            Self::UnawaitedPhase(_) => {
                "let one phase expect the bytes of all its copies and count all their arrivals, or wait \
                 for the phase before the next begins"
            }
            Self::Deadlock { mbarriers, .. } if !mbarriers.is_empty() => {
                "check each mbarrier's count of arrivals, and the parity of each wait: a wait for parity \
                 0 ends when phase 0 is complete"
            }
            Self::TransactionCount { .. } => {
                "expect the bytes of every copy that reports in the phase: whole tiles, even at a \
                 tensor's edge, and what other blocks multicast"
            }
            Self::WriteUnderCopy { missing, .. }
            | Self::ExitUnderCopy { missing, .. }
            | Self::UndefinedUse {
                cause: UndefinedCause::UnawaitedCopy(_, missing),
                ..
            }
            | Self::UndefinedStore {
                cause: UndefinedCause::UnawaitedCopy(_, missing),
                ..
            } => wait(*missing),
            Self::UndeclaredAlignment { .. } => ALIGN,
            Self::BadAccess {
                problem:
                    AddressFault::Misaligned {
                        at,
                        object_skew: 1..,
                    },
                ..
            } if !matches!(at.object, Object::Region { .. }) => ALIGN,
            Self::StackOverflow {
                stack_bytes: Some(_),
                ..
            } => {
                "if the kernel's users raise CUDA's limit on the stack, give the test `stack_bytes`"
            }
            _ => return None,
        })
    }
}

fn race(
    class: RaceClass,
    threads: ThreadRelation,
    are_strong: bool,
    involves_copy: bool,
) -> &'static str {
    match (class, threads) {
        (RaceClass::NonCoherent, _) => {
            "use a plain load: drop the `__ldg`, or the `const __restrict__` of a pointer that \
             aliases an output"
        }
        (RaceClass::Unfenced, _) => {
            "put `__threadfence()` before the read, or make the read volatile; a plain one may \
             find an old value in its cache"
        }
        (RaceClass::SameValue, _) => "let one thread write it",
        (_, ThreadRelation::DifferentBlocks | ThreadRelation::SameCluster) if are_strong => {
            "give both a scope that includes the two blocks, as `atomicAdd` has and \
             `atomicAdd_block` lacks"
        }
        (_, ThreadRelation::SameCluster) => {
            "put the cluster's `sync()` between them, or hand the data over by an mbarrier"
        }
        (_, ThreadRelation::DifferentBlocks) => {
            "use atomics, two launches or the grid's `sync()`; or hand the data over by a flag, \
             with `__threadfence()` before it is set and after it is read"
        }
        _ if involves_copy => {
            "put `__syncthreads()` between them: a copy lasts from its start until its thread's \
             `wait_group`, so the barrier goes before the one or after the other"
        }
        (_, ThreadRelation::SameBlock) => "put `__syncthreads()` between them",
        _ => "put `__syncwarp()` between them",
    }
}

fn proxy_fence(proxy: Proxy) -> &'static str {
    match proxy {
        Proxy::AsyncShared => {
            "put `fence.proxy.async` after the thread's own access, and before the barrier that follows it"
        }
        Proxy::AsyncGlobal => {
            "put `fence.proxy.async` or `fence.proxy.async.global` between them; the fence for shared \
             memory does not cover global memory"
        }
        Proxy::TensorMap => {
            "release the map with `tensormap.cp_fenceproxy` or `fence.proxy.tensormap::generic.release`, \
             and run `fence.proxy.tensormap::generic.acquire` before the copy"
        }
    }
}

fn wait(missing: MissingWait) -> &'static str {
    match missing {
        MissingWait::CommitAndGroup => {
            "the copy is in no group: its thread must first run `cp.async.commit_group` and \
             `cp.async.wait_group`, or `cp.async.wait_all`; other threads then need a barrier"
        }
        MissingWait::Group => {
            "the copy's thread must first run a `cp.async.wait_group` that covers its group; other \
             threads then need a barrier"
        }
        MissingWait::BulkGroup => {
            "the copy's thread must first commit it and run `cp.async.bulk.wait_group`, without \
             `.read`; other threads then need a barrier or a fence"
        }
        MissingWait::BulkGroupReads => {
            "the copy's thread must first commit it and run `cp.async.bulk.wait_group.read`; other \
             threads then need a barrier"
        }
        MissingWait::Mbarrier => {
            "this thread must first wait at the copy's mbarrier, or meet at a barrier with one \
             that has. If it does wait, check the parity of its phase and the count of bytes"
        }
        MissingWait::Products => {
            "its warpgroup must first run a `wgmma.wait_group` that covers its group, and only then \
             release the stage"
        }
    }
}
