//! Reports a cluster that does not end, with the places at which its threads stand.

use crate::exec::halt::Halt;
use crate::exec::state::{Awaited, Block, Cluster, Group, GroupState, Plan};
use crate::finding::{AwaitedMbarrier, Fault, Role, Site};
use crate::observe::Observer;
use crate::report::{CodePoint, FoldKey, Reporter, SiteId, Thread};

/// The most places that are shown.
const SHOWN: usize = 4;

pub(super) enum Stall {
    Deadlock,
    OverBudget,
}

#[cold]
pub(super) fn report<O: Observer>(
    plan: &Plan,
    reporter: &mut Reporter,
    cluster: &Cluster<O>,
    stall: Stall,
) -> Halt {
    let running_role = if cluster.state.waiting.is_stuck_at_mbarrier() {
        Role::WaitsAtMbarrier
    } else {
        Role::Spins
    };
    let mut sites = standing_sites(reporter, &cluster.blocks, running_role);
    let mbarriers = cluster.state.mbarriers.iter();
    let miscounted = mbarriers
        .filter_map(|(address, state)| Some((address, state, state.missing_bytes()?)))
        .min_by_key(|&(address, ..)| address);
    let warps = cluster.blocks.iter().flat_map(|block| &block.warps);
    let fault = match (stall, miscounted) {
        (Stall::Deadlock, Some((_, mbarrier, missing))) => {
            if let Some((site, thread)) = mbarrier.expected_by {
                sites.insert(0, reporter.sites.describe(site, Role::ExpectsBytes, thread));
            }
            Fault::TransactionCount {
                at: reporter.objects.describe(mbarrier.at),
                missing,
            }
        }
        (Stall::Deadlock, None) => Fault::Deadlock {
            threads: warps.map(|warp| warp.live.len()).sum(),
            blocks: cluster.blocks.len(),
            mbarriers: awaited_mbarriers(reporter, cluster),
        },
        (Stall::OverBudget, _) => Fault::StepBudget {
            steps: plan.launch.limits.max_steps,
        },
    };
    let key = FoldKey::new(fault.kind(), SiteId::UNKNOWN);
    reporter.report(key, &|_| (fault.clone(), sites.clone()));
    Halt::Finding
}

fn awaited_mbarriers<O: Observer>(
    reporter: &Reporter,
    cluster: &Cluster<O>,
) -> Vec<AwaitedMbarrier> {
    let mut polled = Vec::from_iter(
        cluster
            .state
            .mbarriers
            .iter()
            .filter(|(_, state)| state.is_polled),
    );
    polled.sort_unstable_by_key(|&(address, _)| address);
    let mut awaited = Vec::new();
    for (_, state) in polled {
        let mbarrier = AwaitedMbarrier {
            at: reporter.objects.describe(state.at),
            phase: state.phase,
            arrivals: state.arrivals(),
        };
        // The blocks of a cluster are usually stuck alike.
        if awaited.len() < SHOWN && !awaited.contains(&mbarrier) {
            awaited.push(mbarrier);
        }
    }
    awaited
}

/// The distinct places of some blocks' threads: first the loops in which they spin, then their waits.
fn standing_sites(reporter: &mut Reporter, blocks: &[Block], running_role: Role) -> Vec<Site> {
    let mut groups = Vec::new();
    for block in blocks {
        for warp in &block.warps {
            for group in &warp.groups {
                let lane = group.lanes.first().unwrap_or(0);
                groups.push((Thread::new(block.state.index, warp.index, lane), group));
            }
        }
    }
    let has_spun =
        |(_, group): &&(Thread, &Group)| group.state.can_run() && group.yielded_at.is_some();
    let mut shown: Vec<_> = groups.iter().filter(has_spun).collect();
    if shown.is_empty() {
        // A group that has not yielded in a loop may be anywhere, so one is enough.
        shown.extend(groups.iter().find(|(_, group)| group.state.can_run()));
    }
    shown.extend(groups.iter().filter(|(_, group)| !group.state.can_run()));

    let mut seen = Vec::new();
    let mut sites = Vec::new();
    for &(thread, group) in shown {
        let (pc, role) = match group.state {
            GroupState::Ready | GroupState::Yielded => {
                (group.yielded_at.unwrap_or(group.pc), running_role)
            }
            GroupState::AtBarrier { .. } => (group.pc, Role::WaitsAtBarrier),
            GroupState::AtCollective | GroupState::AtMatrix => (group.pc, Role::WaitsForLanes),
            GroupState::Blocked(Awaited::ClusterBarrier) => (group.pc, Role::WaitsForCluster),
            GroupState::Blocked(Awaited::Warpgroup) => (group.pc, Role::WaitsForWarpgroup),
            GroupState::Blocked(Awaited::Registers) => (group.pc, Role::WaitsForRegisters),
        };
        let site = reporter.sites.id(CodePoint {
            calls: group.frame.calls,
            pc,
        });
        if !seen.contains(&site) && sites.len() < SHOWN {
            seen.push(site);
            sites.push(reporter.sites.describe(site, role, thread));
        }
    }
    sites
}
