//! Tells the scheduler when a warp seems to be waiting for memory to change.

use crate::exec::resolve::Resolved;
use crate::exec::state::Poll;
use crate::exec::step::Step;
use crate::ir::Reg;
use crate::mask::LaneMask;
use crate::memory::Area;
use crate::observe::Observer;

/// The multiplier of the 64-bit FNV hash.
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// Notes a strong load into `rows`.
///
/// Only the lanes' offsets from one another count, so a loop that polls a row of flags one after
/// another is seen to wait too.
pub(super) fn note_load(step: &mut Step<impl Observer>, from: &Resolved, rows: &[Reg]) {
    note_read(step, from.area, from.lanes, rows, |lane| {
        from.offset(lane) - from.span.start
    });
}

/// Notes an atomic whose `unchanged` lanes have only read into `rows`. The others make progress.
pub(super) fn note_atomic(
    step: &mut Step<impl Observer>,
    at: &Resolved,
    unchanged: LaneMask,
    rows: &[Reg],
) {
    if !unchanged.is_empty() {
        note_read(step, at.area, unchanged, rows, |lane| at.offset(lane));
    }
}

/// If a strong read finds what it found last time, the warp is waiting for something.
fn note_read(
    step: &mut Step<impl Observer>,
    area: Area,
    lanes: LaneMask,
    rows: &[Reg],
    offset: impl Fn(usize) -> usize,
) {
    let mut fingerprint = u64::from(lanes.bits());
    for lane in lanes {
        let value = rows
            .iter()
            .fold(0, |value, &reg| value ^ step.get(reg)[lane]);
        let found = u64::from(value) << u32::BITS | u64::from(offset(lane) as u32);
        fingerprint = (fingerprint ^ found).wrapping_mul(FNV_PRIME);
    }
    let poll = Poll {
        pc: step.pc,
        fingerprint,
    };
    let polls = &mut step.warp.polls;
    let is_in_vain = std::mem::replace(&mut polls[step.pc % polls.len()], poll) == poll;
    step.warp.is_stalled |= is_in_vain;
    if let Area::Global(_) = area {
        let waiting = &mut step.cluster.waiting;
        waiting.polled_global = true;
        waiting.polled_in_vain |= is_in_vain;
        // Another block may yet end a wait at one of this block's mbarriers.
        waiting.failed_mbarrier_waits = 0;
    }
}
