//! The instructions of mbarriers, which are barriers that lie in shared memory.

use crate::exec::halt::OrHalt;
use crate::exec::names;
use crate::exec::resolve::{Pointers, resolve_next};
use crate::exec::state::MbarrierState;
use crate::exec::step::Step;
use crate::exec::undefined::{mark_undefined, require_defined};
use crate::finding::{Fault, FindingKind, IllegalOperand, Role, Usage};
use crate::ir::{Mbarrier, MbarrierKind, Reg};
use crate::lanes::Row;
use crate::mask::LaneMask;
use crate::memory::Area;
use crate::memory_model::Direction;
use crate::observe::event::{MemoryOp, Observer, SyncEvent};
use crate::report::{FoldKey, ObjectPosition, SiteId, Thread};

const MBARRIER_BYTES: usize = 8;

/// What each of some lanes does to its mbarrier.
#[derive(Clone, Copy)]
pub(super) struct MbarrierUse<'a> {
    pub kind: MbarrierKind,
    pub operands: &'a Row,
    pub results: &'a [Reg],
    pub is_relaxed: bool,
    /// Whether a bulk copy does it, and not an instruction of its own.
    pub is_by_copy: bool,
}

pub(crate) fn run(step: &mut Step<impl Observer>, op: &Mbarrier) -> OrHalt {
    require_defined(step, op.operand, Usage::MbarrierOperand);
    let pointers = Pointers::of(step, &op.address);
    let operands = *step.get(op.operand);
    let usage = MbarrierUse {
        kind: op.kind,
        operands: &operands,
        results: &op.results,
        is_relaxed: op.is_relaxed,
        is_by_copy: false,
    };
    apply(step, pointers, usage)
}

pub(super) fn apply(
    step: &mut Step<impl Observer>,
    mut pointers: Pointers,
    usage: MbarrierUse,
) -> OrHalt {
    let is_test = usage.kind == MbarrierKind::Test;
    let direction = if is_test {
        Direction::Read
    } else {
        Direction::Write
    };
    while let Some(resolved) = resolve_next(step, &mut pointers, MBARRIER_BYTES, direction) {
        if !matches!(resolved.area, Area::Shared(_)) {
            return Err(step.illegal_operand(step.first_lane(), IllegalOperand::MbarrierSpace));
        }
        let mut unchanged = LaneMask::NONE;
        if usage.kind == MbarrierKind::Init {
            // Several threads may set up one mbarrier alike, which is a write of the same value.
            for (address, lanes) in resolved.lanes.group_by(|lane| pointers.low[lane]) {
                let leader = lanes.first().unwrap_or(0);
                let state = step.cluster.mbarriers.get(&address);
                let count = usage.operands[leader];
                unchanged |= lanes & LaneMask::matching(|lane| usage.operands[lane] == count);
                if !state.is_some_and(|state| state.is_fresh(count.into())) {
                    unchanged.remove(leader);
                }
            }
        }
        resolved.observe(step, MemoryOp::Mbarrier(usage.kind), unchanged);
        for (address, lanes) in resolved.lanes.group_by(|lane| pointers.low[lane]) {
            let leader = lanes.first().unwrap_or(0);
            let position =
                |step: &mut _| names::position_in(step, resolved.area, resolved.offset(leader));
            match usage.kind {
                _ if is_remote(step, address) && !usage.kind.may_be_remote() => {
                    return Err(step.illegal_operand(leader, IllegalOperand::RemoteMbarrier));
                }
                MbarrierKind::Init => {
                    let at = position(step);
                    init(step, address, at, leader, usage.operands[leader])?;
                }
                _ if !step.cluster.mbarriers.contains_key(&address) => {
                    let at = position(step);
                    let fault =
                        Fault::UninitialisedMbarrier(step.grid.reporter.objects.describe(at));
                    step.report(leader, Role::MbarrierUse, &fault);
                    pointers.faulted |= lanes;
                }
                MbarrierKind::Invalidate => drop(step.cluster.mbarriers.remove(&address)),
                MbarrierKind::Test => test(step, address, lanes, usage),
                _ => signal(step, address, lanes, usage)?,
            }
        }
    }
    mark_undefined(step, usage.results, pointers.faulted);
    if is_test {
        // A wait that cannot be carried out ends, so that the rest of the kernel is still checked.
        for lane in pointers.faulted {
            step.set_lane(usage.results[0], lane, true.into());
        }
    }
    Ok(())
}

/// Whether a shared address points into another block of the cluster.
fn is_remote(step: &Step<impl Observer>, address: u32) -> bool {
    step.plan.shared_layout.rank(address) as usize != step.block.rank
}

fn state<'s>(step: &'s mut Step<impl Observer>, address: u32) -> &'s mut MbarrierState {
    let state = step.cluster.mbarriers.get_mut(&address);
    state.expect("it has been initialised")
}

/// Reports a signal that is meant for one phase, while a copy may still hold up the phase before.
#[cold]
fn report_early_signal(
    step: &mut Step<impl Observer>,
    at: ObjectPosition,
    ours: (SiteId, Thread),
    copy: (SiteId, Thread),
) {
    let key = FoldKey::new(FindingKind::Race, ours.0).with_other_site(copy.0);
    step.grid.reporter.report(key, &|reporter| {
        let sites = vec![
            reporter.sites.describe(ours.0, Role::MbarrierUse, ours.1),
            reporter
                .sites
                .describe(copy.0, Role::CopyToMbarrier, copy.1),
        ];
        (Fault::UnawaitedPhase(reporter.objects.describe(at)), sites)
    });
}

fn init(
    step: &mut Step<impl Observer>,
    address: u32,
    at: ObjectPosition,
    lane: usize,
    count: u32,
) -> OrHalt {
    let state =
        MbarrierState::new(count.into(), at).map_err(|count| step.illegal_operand(lane, count))?;
    step.cluster.mbarriers.insert(address, state);
    step.sync(SyncEvent::MbarrierInit { address });
    Ok(())
}

fn signal(
    step: &mut Step<impl Observer>,
    address: u32,
    lanes: LaneMask,
    usage: MbarrierUse,
) -> OrHalt {
    let MbarrierUse {
        kind,
        operands,
        results,
        is_relaxed,
        is_by_copy,
    } = usage;
    let ours = (step.site(), step.thread(lanes.first().unwrap_or(0)));
    let mbarrier = state(step, address);
    if is_by_copy {
        mbarrier.hear_of_copy(ours);
    }
    if let Some(copy) = mbarrier.unawaited_copy.take() {
        let at = mbarrier.at;
        report_early_signal(step, at, ours, copy);
    }
    step.cluster.waiting.failed_mbarrier_waits = 0;
    let threads = step.warp_lanes(lanes);
    step.sync(SyncEvent::MbarrierSignal {
        address,
        threads,
        kind,
        is_relaxed,
        is_remote: is_remote(step, address),
    });
    let before = state(step, address).phase;
    for lane in lanes {
        let state = state(step, address);
        if kind.expects_bytes() {
            state.expected_by = Some(ours);
        }
        let token = state.token();
        if let Err(operand) = state.signal(kind, operands[lane].into()) {
            return Err(step.illegal_operand(lane, operand));
        }
        for (&reg, word) in results.iter().zip(token) {
            step.set_lane(reg, lane, word);
        }
    }
    if state(step, address).phase != before {
        step.sync(SyncEvent::MbarrierPhaseComplete { address });
    }
    Ok(())
}

/// `test_wait` and `try_wait`. Neither blocks: the kernel loops on them, and its warp yields there.
///
/// A copy takes time on a GPU. So until a thread has waited in vain for it once, its phase is not seen
/// to be complete, and a kernel that does not loop reads too early.
fn test(step: &mut Step<impl Observer>, address: u32, lanes: LaneMask, usage: MbarrierUse) {
    let mbarrier = state(step, address);
    let has_other_parity = |lane: usize| (usage.operands[lane] ^ mbarrier.phase) & 1 != 0;
    let mut done = lanes & LaneMask::matching(has_other_parity);
    if mbarrier.unawaited_copy.is_some() && !mbarrier.is_polled {
        done = LaneMask::NONE;
    }
    mbarrier.is_polled = done != lanes || mbarrier.is_polled && mbarrier.unawaited_copy.is_none();
    if !done.is_empty() {
        mbarrier.unawaited_copy = None;
    }
    for lane in lanes {
        step.set_lane(usage.results[0], lane, done.contains(lane).into());
    }
    if !done.is_empty() {
        let threads = step.warp_lanes(done);
        step.sync(SyncEvent::MbarrierWaited {
            address,
            threads,
            is_relaxed: usage.is_relaxed,
        });
    }
    if done != lanes {
        step.warp.is_stalled = true;
        step.cluster.waiting.failed_mbarrier_waits += 1;
    }
}
