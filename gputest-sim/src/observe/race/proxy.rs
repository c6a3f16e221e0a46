//! Proxy fences.
//!
//! Bulk copies and `wgmma` take another way to memory than a thread's own accesses, and a tensor copy
//! takes a third to its tensor map. In the ISA's terms these are *proxies*. An ordinary write is
//! seen through a proxy only if a `fence.proxy` lies on the chain that orders the two: after the
//! write, and before the access. Any thread on that chain may run it. So each fence is kept with a
//! clock of what came before it, and is itself an event that the access must come after.
//!
//! The ISA asks for the same fence before a copy that only overwrites shared memory. That warns and
//! does not fail: the earlier access is all but surely over, and libcu++'s `memcpy_async` relies on it.
//! Nothing is said of a read that feeds a warp instruction, nor of a `cp.async`, after which CUTLASS has
//! no fence.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::clock::Clock;
use super::happens_before::HappensBefore;
use super::stamp::{Stamp, Time};
use crate::ir::OpKind;
use crate::mask::LaneMask;
use crate::memory_model::Proxy;
use crate::observe::event::{Context, WarpLanes};
use crate::report::Thread;

/// How many of a block's fences are kept. Any thread is taken to come after those that are older,
/// which may hide a fault but cannot invent one.
const MOST_FENCES: usize = 256;

struct Fence {
    warp: usize,
    lanes: LaneMask,
    time: Time,
    /// What came before it.
    before: Clock,
}

#[derive(Default)]
struct BlockFences {
    /// Oldest first.
    recent: VecDeque<Fence>,
    /// What came before any of the others.
    before_older: Clock,
}

/// By block.
#[derive(Default)]
pub(super) struct ProxyFences(HashMap<(u32, Proxy), BlockFences>);

/// Whether an earlier access is one that a fence must order before an access through a proxy.
pub(super) fn needs_proxy_fence(earlier: Stamp, context: &mut Context) -> bool {
    let sites = &context.reporter.sites;
    sites
        .pc(earlier.site())
        .is_some_and(|pc| match sites.executable.ops[pc].kind {
            OpKind::Load(_) => !context.flow.feeds_warp_instruction(pc),
            OpKind::Store(_) | OpKind::Atomic(_) | OpKind::Matrix(_) | OpKind::TensorMap(_) => {
                earlier.kind().writes()
            }
            _ => false,
        })
}

impl ProxyFences {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(never)]
    pub fn add(
        &mut self,
        order: &mut HappensBefore,
        WarpLanes { warp, lanes, .. }: WarpLanes,
        proxy: Proxy,
    ) {
        let fence = Fence {
            warp,
            lanes,
            before: order.export(warp, lanes).into_released(),
            time: order.now(),
        };
        let fences = self.0.entry((order.block(), proxy)).or_default();
        fences.recent.push_back(fence);
        if fences.recent.len() > MOST_FENCES
            && let Some(oldest) = fences.recent.pop_front()
        {
            fences.before_older.join(&oldest.before);
        }
    }

    /// Whether a fence in the block of either comes after a thread's access, and before `us`.
    #[inline(never)]
    pub fn lie_between(
        &self,
        order: &HappensBefore,
        (them, time): (Thread, Time),
        us: Thread,
        proxy: Proxy,
    ) -> bool {
        [us.block, them.block].into_iter().any(|block| {
            let lies_between = |fence: &Fence| {
                let is_before_us =
                    |lane| order.is_after(us, Thread::new(block, fence.warp, lane), fence.time);
                fence.before.covers(them, time) && fence.lanes.iter().any(is_before_us)
            };
            self.0.get(&(block, proxy)).is_some_and(|fences| {
                fences.before_older.covers(them, time)
                    || fences.recent.iter().rev().any(lies_between)
            })
        })
    }
}
