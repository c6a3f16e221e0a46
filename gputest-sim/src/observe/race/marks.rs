//! When each thread has committed its copies, which says what a later wait covers.

use std::collections::VecDeque;

use super::in_flight::Collision;
use super::stamp::Time;
use crate::finding::MissingWait;
use crate::ir::CopyQueue;
use crate::lanes::LANES;
use crate::mask::LaneMask;
use crate::observe::event::Completion;

/// How many of a warp's commits and arrivals are remembered.
const MOST_MARKS: usize = 1024;

/// What some lanes have done about the copies that they had started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Commit(CopyQueue),
    /// They have asked for an arrival at an mbarrier when those are complete.
    Arrival,
}

/// For each warp of a block, its latest marks, oldest first.
#[derive(Default)]
pub(super) struct Marks(Vec<VecDeque<(Mark, LaneMask, Time)>>);

impl Marks {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// `time` is after the start of every copy so far.
    #[inline(never)]
    pub fn add(&mut self, warp: usize, lanes: LaneMask, mark: Mark, time: Time) {
        if self.0.len() <= warp {
            self.0.resize_with(warp + 1, VecDeque::new);
        }
        let marks = &mut self.0[warp];
        if marks.len() == MOST_MARKS {
            marks.pop_front();
        }
        marks.push_back((mark, lanes, time));
    }

    /// For each of `lanes`, the time of its last mark of a kind but for `skipped`. A lane that has
    /// none gets the time before which nothing starts.
    #[inline(never)]
    pub fn last(
        &self,
        warp: usize,
        mut lanes: LaneMask,
        mark: Mark,
        skipped: u64,
    ) -> [Time; LANES] {
        let mut times = [Time::START; LANES];
        let mut seen = [0; LANES];
        for &(kind, marked, time) in self.0.get(warp).into_iter().flatten().rev() {
            if lanes.is_empty() {
                break;
            }
            for lane in (lanes & marked).iter().filter(|_| kind == mark) {
                if seen[lane] == skipped {
                    times[lane] = time;
                    lanes.remove(lane);
                }
                seen[lane] += 1;
            }
        }
        times
    }

    /// The wait that would have ended a collision's transfer. These are the marks of `block`.
    pub fn missing_wait(&self, block: u32, collision: &Collision) -> MissingWait {
        let Collision {
            transfer, starter, ..
        } = *collision;
        let has_marked = |mark| {
            let times = self.last(starter.warp(), LaneMask::only(starter.lane()), mark, 0);
            transfer.started < times[starter.lane()]
        };
        match transfer.completion {
            Completion::Mbarrier(_) | Completion::AnyMbarrier(_) => MissingWait::Mbarrier,
            Completion::Products(_) => MissingWait::Products,
            Completion::Group(CopyQueue::Bulk) if transfer.kind.writes() => MissingWait::BulkGroup,
            Completion::Group(CopyQueue::Bulk) => MissingWait::BulkGroupReads,
            Completion::Group(_) if starter.block != block => MissingWait::Group,
            Completion::Group(_) if has_marked(Mark::Arrival) => MissingWait::Mbarrier,
            Completion::Group(queue) if has_marked(Mark::Commit(queue)) => MissingWait::Group,
            Completion::Group(_) => MissingWait::CommitAndGroup,
        }
    }
}
