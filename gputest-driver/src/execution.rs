//! One operation of a stream, as it runs: what it may touch, and what it races with.

use std::sync::Arc;

use gputest_sim::{ByteSet, Direction, Touched};

use crate::caller::Caller;
use crate::finding::{ALLOCATED, FREED, HostFinding, HostSite, READ, StreamName, WRITTEN};
use crate::history::Access;
use crate::host_call::HostCall;
use crate::memory::{Memory, Refusal};
use crate::order::{Clock, Epoch, HostClock};
use crate::status::{INVALID_VALUE, LAUNCH_FAILED, Result};

type DeviceWork = dyn Fn(&mut Execution) -> Result<()> + Send + Sync;

/// What a call puts on a stream. A graph may run it many times.
#[derive(Clone)]
pub(crate) enum Work {
    Device(Arc<DeviceWork>),
    /// A function of the host code, which may block.
    Host(Arc<dyn Fn() + Send + Sync>),
}

impl Work {
    pub fn device(work: impl Fn(&mut Execution) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::Device(Arc::new(work))
    }
}

/// Who started an operation, and where it stands in the order.
pub(crate) struct Operation {
    pub call: Arc<HostCall>,
    pub caller: Arc<dyn Caller>,
    pub stream: Option<StreamName>,
    /// `None` if it has ended by the time that its call returns, so that nothing later races with it.
    pub epoch: Option<Epoch>,
    /// What it waits for, and itself.
    pub clock: Clock,
}

/// Rows of bytes, of which each starts `pitch` bytes after the one before.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub start: u64,
    pub width: u64,
    pub height: u64,
    pub pitch: u64,
}

impl Rows {
    pub fn one(start: u64, len: usize) -> Self {
        Self {
            start,
            width: len as u64,
            height: 1,
            pitch: len as u64,
        }
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0
    }

    /// The bytes from the start of the first row to the end of the last.
    pub fn extent(self) -> u64 {
        let before_last = self.height.saturating_sub(1).saturating_mul(self.pitch);
        before_last.saturating_add(self.width)
    }

    pub fn starts(self) -> impl Iterator<Item = u64> {
        (0..self.height).map(move |row| self.start + row * self.pitch)
    }
}

pub(crate) fn action_of(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => READ,
        Direction::Write => WRITTEN,
    }
}

/// Reports a refusal if it is a fault. The call fails even if the test allows that, as on a GPU.
pub(crate) fn refuse<T>(checked: Result<T, Refusal>, caller: &dyn Caller) -> Result<T> {
    checked.map_err(|refusal| {
        if let Refusal::Fault(finding) = refusal {
            caller.judge_host_code(&finding);
        }
        INVALID_VALUE
    })
}

pub(crate) struct Execution<'a> {
    pub memory: &'a mut Memory,
    pub operation: &'a Operation,
    /// What the host had waited for when it started the operation.
    pub host: &'a HostClock,
    /// Whether no operation that was started earlier has yet to run, and may need old accesses.
    pub is_latest: bool,
    /// Whether a race has failed the test. The operation still does its work, and its other races
    /// most likely have the same cause.
    pub has_raced: bool,
}

impl Execution<'_> {
    pub fn run(mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        work(&mut self)?;
        if self.has_raced {
            Err(LAUNCH_FAILED)
        } else {
            Ok(())
        }
    }

    pub fn site(&self, action: &'static str) -> HostSite {
        HostSite {
            action,
            call: self.operation.call.clone(),
            stream: self.operation.stream,
        }
    }

    /// Checks that some rows lie in a live allocation, and that nothing races with their use.
    pub fn access(&mut self, direction: Direction, rows: Rows) -> Result<()> {
        let site = self.site(action_of(direction));
        refuse(
            self.memory.check(rows.start, rows.extent(), &site),
            &*self.operation.caller,
        )?;
        self.touch(direction, rows, site);
        Ok(())
    }

    /// Like [`access`](Self::access), for a library. That passes any address on to its kernels, so
    /// one of the host's is a fault too.
    pub fn access_for_library(&mut self, direction: Direction, rows: Rows) -> Result<()> {
        if self.memory.is_pageable(rows.start) {
            let stray = HostFinding::stray(rows.start, self.site(action_of(direction)));
            return refuse(Err(Refusal::Fault(stray)), &*self.operation.caller);
        }
        self.access(direction, rows)
    }

    /// Checks all that a kernel touched for races.
    pub fn access_all(&mut self, all: Vec<Touched>) {
        for mut touched in all {
            while let Some(last) = touched.bytes.last() {
                // The driver does not follow a kernel's parameters, or blocks from its `malloc`.
                let start = self
                    .memory
                    .holding_mut(last)
                    .map(|allocation| allocation.start);
                let bytes = touched.bytes.split_off(start.unwrap_or(last));
                if start.is_some() {
                    let site = self.site(action_of(touched.direction));
                    self.check_and_record(last, Touched { bytes, ..touched }, site);
                }
            }
        }
    }

    /// Counts the allocation at `start` as made by this operation, so that its uses must follow.
    pub fn publish(&mut self, start: u64) {
        if let Some(allocation) = self.memory.live_at(start) {
            let whole = Rows::one(start, allocation.len());
            self.touch(Direction::Write, whole, self.site(ALLOCATED));
        }
    }

    /// Frees the allocation at `start`, which must follow every use of it.
    pub fn free(&mut self, start: u64) -> Result<()> {
        let site = self.site(FREED);
        let allocation = refuse(self.memory.check(start, 0, &site), &*self.operation.caller)?;
        let whole = Rows::one(start, allocation.len());
        self.touch(Direction::Write, whole, site.clone());
        self.memory.free(start, site);
        Ok(())
    }

    fn touch(&mut self, direction: Direction, rows: Rows, site: HostSite) {
        let touched = Touched {
            direction,
            is_strong: false,
            bytes: ByteSet::rows(rows.start, rows.width, rows.height, rows.pitch),
        };
        self.check_and_record(rows.start, touched, site);
    }

    /// `touched` lies in the allocation that holds `address`.
    fn check_and_record(&mut self, address: u64, touched: Touched, site: HostSite) {
        let Some(allocation) = self.memory.holding_mut(address) else {
            return;
        };
        let Operation {
            clock,
            caller,
            epoch,
            ..
        } = self.operation;
        if self.is_latest {
            allocation.history.shorten(self.host);
        }
        let is_before = |earlier| clock.covers(earlier) || self.host.covers(earlier);
        if !self.has_raced
            && let Some((earlier, bytes)) = allocation.history.find_race(&touched, &is_before)
        {
            let bytes = bytes.start - allocation.start..bytes.end - allocation.start;
            let race =
                HostFinding::race(&allocation.name, bytes, site.clone(), earlier.site.clone());
            self.has_raced = caller.judge_host_code(&race);
        }
        if let &Some(epoch) = epoch {
            allocation.history.record(Access {
                epoch,
                touched,
                site,
            });
        }
    }
}
