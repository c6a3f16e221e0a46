//! The observer that every launch has. It hands each event to the detectors that need it.

use super::counts::OperationCounts;
use super::event::{Access, Context, EarlyRead, Observer, SyncEvent, WarpLanes};
use super::footprint::TouchedPages;
use super::race::{BlockHistory, RaceDetector};
use crate::byte_set::Touched;
use crate::error::Result;
use crate::ir::{Executable, GroupWait};
use crate::launch::Geometry;
use crate::mask::LaneMask;
use crate::memory::{AllocationId, Area};
use crate::mode::Mode;
use crate::report::Reporter;

pub(crate) struct Detectors<'a> {
    races: RaceDetector,
    /// What the launch has touched so far and where that goes at its end, if the caller asks.
    trace: Option<(TouchedPages, &'a mut Vec<Touched>)>,
    counts: Option<&'a mut OperationCounts>,
}

impl<'a> Detectors<'a> {
    pub fn new(
        executable: &Executable,
        geometry: Geometry,
        mode: Mode,
        touched: Option<&'a mut Vec<Touched>>,
        counts: Option<&'a mut OperationCounts>,
    ) -> Self {
        Self {
            races: RaceDetector::new(executable, geometry, mode),
            trace: touched.map(|touched| (TouchedPages::default(), touched)),
            counts,
        }
    }

    /// An access that comes here twice counts once.
    #[inline(always)]
    fn trace(&mut self, access: &Access) {
        if let (Area::Global(_), Some((pages, _))) = (access.area, &mut self.trace) {
            pages.record(access);
        }
    }
}

impl Observer for Detectors<'_> {
    type Block = BlockHistory;

    fn new_block(&mut self, shared_sizes: &[usize]) -> BlockHistory {
        BlockHistory::new(shared_sizes)
    }

    fn start_block(&mut self, block: &mut BlockHistory, index: u32) {
        self.races.start_block(block, index);
    }

    #[inline(always)]
    fn access(
        &mut self,
        block: &mut BlockHistory,
        access: &Access,
        context: Context,
    ) -> Vec<EarlyRead> {
        self.trace(access);
        self.races.access(block, access, context)
    }

    #[inline(always)]
    fn try_access(
        &mut self,
        block: &mut BlockHistory,
        access: &Access,
        context: Context,
    ) -> Option<()> {
        self.trace(access);
        self.races.try_access(block, access, context)
    }

    #[inline(always)]
    fn sync(&mut self, block: &mut BlockHistory, event: SyncEvent) {
        block.synchronise(event);
    }

    fn await_copies(
        &mut self,
        block: &mut BlockHistory,
        threads: WarpLanes,
        wait: GroupWait,
        context: Context,
    ) {
        self.races.await_copies(block, threads, wait, context);
    }

    fn is_counting(&self) -> bool {
        self.counts.is_some()
    }

    fn count(&mut self, pc: usize, reached: LaneMask, held: LaneMask) {
        if let Some(counts) = &mut self.counts {
            counts.add(pc, reached, held);
        }
    }

    fn take_back(&mut self, pc: usize, lanes: LaneMask) {
        if let Some(counts) = &mut self.counts {
            counts.take_back(pc, lanes);
        }
    }

    fn free(&mut self, allocation: AllocationId) {
        self.races.free(allocation);
    }

    fn end_round(&mut self, block: &BlockHistory) -> Result<()> {
        self.races.check_time(block)
    }

    fn finish(self, reporter: &mut Reporter) {
        self.races.finish(reporter);
        if let Some((pages, touched)) = self.trace {
            *touched = pages.into_touched();
        }
    }
}
