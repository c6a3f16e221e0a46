//! A block's named barriers.
//!
//! As on the hardware, a barrier counts warps. Lanes [`arrive`] and are parked. After each turn of
//! a warp, [`count_warp`] sees whether all its lanes have come, and whether a barrier is complete.

use crate::exec::halt::OrHalt;
use crate::exec::state::{
    Arrivals, BarrierVisit, Block, ClusterState, Group, GroupState, Plan, Taint, Warp,
};
use crate::exec::step::{Next, Step};
use crate::exec::undefined::{read_taint, require_defined};
use crate::finding::{Fault, FindingKind, IllegalOperand, Role, Usage};
use crate::ir::{Barrier, BarrierReduction, OpKind, Reduction, Reg};
use crate::lanes::LANES;
use crate::limits;
use crate::observe::event::{Observer, SyncEvent};
use crate::report::{CodePoint, FoldKey};

pub(crate) fn arrive(step: &mut Step<impl Observer>, op: &Barrier) -> OrHalt<Next> {
    require_defined(step, op.id, Usage::BarrierNumber);
    let lane = step.first_lane();
    let number = step.get(op.id)[lane] as usize;
    if number >= limits::BARRIERS {
        return Err(step.illegal_operand(lane, IllegalOperand::BarrierNumber(number)));
    }
    if let Some(threads) = op.threads {
        require_defined(step, threads, Usage::BarrierThreads);
        let threads = step.get(threads)[lane] as usize;
        if !threads.is_multiple_of(LANES) {
            return Err(step.illegal_operand(lane, IllegalOperand::BarrierThreads(threads)));
        }
        step.block.barriers[number].needed = (threads != 0).then_some(threads / LANES);
    }
    if op.aligned {
        check_same_instruction(step, number, op.threads.is_none());
    }
    if let Some(BarrierReduction { predicate, .. }) = op.reduction {
        vote(step, number, predicate);
    }
    step.wait(
        step.lanes,
        GroupState::AtBarrier {
            number,
            is_counted: false,
        },
    );
    Ok(Next::LeftGroup)
}

/// The lanes of a warp must come to the same aligned barrier. If it has no count of threads, so must
/// every thread of the block.
fn check_same_instruction(step: &mut Step<impl Observer>, number: usize, is_for_block: bool) {
    let ours = BarrierVisit {
        site: step.site(),
        thread: step.thread(step.first_lane()),
    };
    let has_come = |group: &&Group| {
        group.state
            == GroupState::AtBarrier {
                number,
                is_counted: false,
            }
            && instruction(step.plan, group).aligned
    };
    let first = if is_for_block {
        *step.block.barriers[number]
            .first_aligned
            .get_or_insert(ours)
    } else if let Some(group) = step.warp.groups.iter().find(has_come) {
        let point = CodePoint {
            calls: group.frame.calls,
            pc: group.pc,
        };
        BarrierVisit {
            site: step.grid.reporter.sites.id(point),
            thread: step.thread(group.lanes.first().unwrap_or(0)),
        }
    } else {
        return;
    };
    if first.site != ours.site {
        let key =
            FoldKey::new(FindingKind::DivergentBarrier, ours.site).with_other_site(first.site);
        step.grid.reporter.report(key, &|reporter| {
            let describe = |visit: BarrierVisit| {
                reporter
                    .sites
                    .describe(visit.site, Role::DivergentBarrier, visit.thread)
            };
            (
                Fault::DivergentBarrier,
                vec![describe(ours), describe(first)],
            )
        });
    }
}

/// Counts the running lanes' predicates for `bar.red`.
fn vote(step: &mut Step<impl Observer>, number: usize, predicate: Reg) {
    let row = step.row(predicate);
    let holds = step.warp.registers.holds(row);
    let undefined_lane = step.undefined(predicate).first();
    let origin = undefined_lane.and_then(|lane| read_taint(step, row, lane).origin);
    let arrivals = &mut step.block.barriers[number];
    arrivals.true_votes += (step.lanes & holds).len();
    arrivals.false_votes += (step.lanes - holds).len();
    arrivals.undefined_vote = arrivals.undefined_vote.or(origin);
}

fn instruction<'a>(plan: &Plan<'a>, group: &Group) -> &'a Barrier {
    match &plan.executable.ops[group.pc].kind {
        OpKind::Barrier(barrier) => barrier,
        _ => unreachable!("the group waits at a barrier"),
    }
}

/// Counts a warp that has just had a turn if all its lanes are at one barrier, and opens the
/// barriers that are complete.
pub(crate) fn count_warp<O: Observer>(
    plan: &Plan,
    observer: &mut O,
    cluster: &mut ClusterState<O>,
    block: &mut Block,
    index: usize,
) {
    let groups = &mut block.warps[index].groups;
    let Some(state) = groups.first().map(|group| group.state) else {
        // The warp has exited, which may be what the others were waiting for.
        for number in block.state.barriers_in_use {
            open_if_complete(plan, observer, cluster, block, number);
        }
        return;
    };
    let GroupState::AtBarrier {
        number,
        is_counted: false,
    } = state
    else {
        return;
    };
    if groups.iter().any(|group| group.state != state) {
        return;
    }
    block.state.barriers_in_use.insert(number);
    let arrivals = &mut block.state.barriers[number];
    arrivals.warps += 1;
    if groups.iter().any(|group| instruction(plan, group).waits) {
        arrivals.waiting.insert(index);
        for group in groups {
            group.state = GroupState::AtBarrier {
                number,
                is_counted: true,
            };
        }
    } else {
        let event = SyncEvent::BarrierArrival {
            barrier: number,
            warp: index,
        };
        observer.sync(&mut cluster.observed, block.state.rank, event);
        groups.iter_mut().for_each(Group::resume);
    }
    open_if_complete(plan, observer, cluster, block, number);
}

fn open_if_complete<O: Observer>(
    plan: &Plan,
    observer: &mut O,
    cluster: &mut ClusterState<O>,
    block: &mut Block,
    number: usize,
) {
    let state = &mut block.state;
    let live_warps = block.live_warps;
    if state.barriers[number].warps < state.barriers[number].needed.unwrap_or(live_warps) {
        return;
    }
    let arrivals = std::mem::take(&mut state.barriers[number]);
    state.barriers_in_use.remove(number);
    cluster.waiting.failed_mbarrier_waits = 0;
    // A warp that has exited counts as having come, except to a barrier with a count of threads.
    let all_warps = if arrivals.needed.is_some() {
        block.warps.len()
    } else {
        live_warps
    };
    let event = SyncEvent::BarrierOpened {
        barrier: number,
        waiting: arrivals.waiting,
        is_whole_block: arrivals.waiting.len() == all_warps,
    };
    observer.sync(&mut cluster.observed, state.rank, event);
    for index in arrivals.waiting {
        release(plan, &mut block.warps[index], &arrivals);
    }
}

/// Lets a warp go on from a barrier, with the result of `bar.red` where it asked for one.
fn release(plan: &Plan, warp: &mut Warp, arrivals: &Arrivals) {
    for group in &mut warp.groups {
        if let Some(BarrierReduction { kind, result, .. }) = instruction(plan, group).reduction {
            let value = match kind {
                Reduction::Count => arrivals.true_votes as u32,
                Reduction::All => u32::from(arrivals.false_votes == 0),
                Reduction::Any => u32::from(arrivals.true_votes != 0),
            };
            let row = result.row(group.frame.base);
            warp.registers.set(row, &[value; LANES], group.lanes);
            if arrivals.undefined_vote.is_some() {
                for lane in group.lanes {
                    warp.registers
                        .set_taint(row, lane, Taint::whole_word(arrivals.undefined_vote));
                }
            }
        }
        group.resume();
    }
}
