//! `barrier.cluster`.
//!
//! Each thread arrives, and later waits. After each turn of a warp, [`complete_if_all_came`] sees
//! whether every thread that is left in the cluster has arrived.

use crate::exec::halt::OrHalt;
use crate::exec::state::{Awaited, Cluster, GroupState, Plan};
use crate::exec::step::{Next, Step};
use crate::finding::IllegalOperand;
use crate::lanes::LANES;
use crate::mask::LaneMask;
use crate::observe::event::{Observer, SyncEvent, WarpLanes};

pub(crate) fn arrive(step: &mut Step<impl Observer>, is_relaxed: bool) -> OrHalt {
    if let Some(lane) = (step.warp.cluster_arrivals & step.lanes).first() {
        return Err(step.illegal_operand(lane, IllegalOperand::SecondClusterArrival));
    }
    step.warp.cluster_arrivals |= step.lanes;
    step.warp.cluster_passes -= step.lanes;
    step.cluster.waiting.at_cluster_barrier = true;
    let threads = step.warp_lanes(step.lanes);
    step.sync(SyncEvent::ClusterArrival {
        threads,
        is_relaxed,
    });
    Ok(())
}

pub(crate) fn wait(step: &mut Step<impl Observer>) -> Next {
    if !(step.lanes - step.warp.cluster_passes).is_empty() {
        step.wait(step.lanes, GroupState::Blocked(Awaited::ClusterBarrier));
        return Next::Retry;
    }
    step.warp.cluster_passes -= step.lanes;
    step.sync(SyncEvent::ClusterWaited(step.warp_lanes(step.lanes)));
    Next::Continue
}

#[inline(never)]
pub(crate) fn complete_if_all_came<O: Observer>(
    plan: &Plan,
    observer: &mut O,
    cluster: &mut Cluster<O>,
) {
    let mut warps = cluster.blocks.iter().flat_map(|block| &block.warps);
    if !warps.all(|warp| (warp.live - warp.cluster_arrivals).is_empty()) {
        return;
    }
    let observed = &mut cluster.state.observed;
    for (rank, block) in cluster.blocks.iter_mut().enumerate() {
        for warp in &mut block.warps {
            // As at a block's barrier, a thread that has exited counts as having come.
            let launched = LaneMask::below(plan.geometry.threads - warp.index * LANES);
            let threads = WarpLanes {
                warp: warp.index,
                lanes: launched - warp.cluster_arrivals,
                live: warp.live,
            };
            if !threads.lanes.is_empty() {
                let is_relaxed = false;
                observer.sync(
                    observed,
                    rank,
                    SyncEvent::ClusterArrival {
                        threads,
                        is_relaxed,
                    },
                );
            }
            warp.cluster_passes = std::mem::take(&mut warp.cluster_arrivals);
        }
    }
    observer.sync(observed, 0, SyncEvent::ClusterBarrierComplete);
    cluster.state.waiting.at_cluster_barrier = false;
    cluster.state.waiting.may_unblock = true;
}
