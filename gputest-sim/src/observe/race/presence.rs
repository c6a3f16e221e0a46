//! A block's shared memory exists only while the block runs.
//!
//! So an access by another block of its cluster must be ordered after its start, and before its exit.
//! Both are asked of the clocks, so neither depends on which block was ahead in this schedule. Each
//! block's clocks have an entry for its start, which others get by any synchronisation with it. Its
//! exit comes after all that any of its threads has learnt.
//!
//! A block's own bulk copies only warn. Nothing promises that they hold its memory, but an H100's do.

use super::clock::ClockKey;
use super::happens_before::HappensBefore;
use super::in_flight::Transfers;
use super::rules;
use super::stamp::Time;
use crate::finding::{Absence, Fault, FindingKind, MissingWait, Role};
use crate::ir::MbarrierKind;
use crate::memory::Area;
use crate::observe::event::{Access, Completion, Context, MemoryOp};
use crate::report::{CodePoint, FoldKey, ObjectPosition, Reporter, Thread};

/// One thread's access to the shared memory of another block.
#[derive(Clone, Copy)]
struct RemoteAccess {
    at: CodePoint,
    role: Role,
    thread: Thread,
    time: Time,
    position: ObjectPosition,
    /// The address of the mbarrier that it signals. A wait there sees even a relaxed signal.
    mbarrier: Option<u32>,
}

#[derive(Default)]
pub(super) struct Presence {
    block: u32,
    rank: usize,
    has_exited: bool,
    /// The last access to this block's memory by each thread of the others, in order of the threads.
    accesses: Vec<RemoteAccess>,
}

impl RemoteAccess {
    #[cold]
    fn report(&self, rank: usize, absence: Absence, reporter: &mut Reporter) {
        let site = reporter.sites.id(self.at);
        reporter.report(FoldKey::new(FindingKind::ExitedBlock, site), &|reporter| {
            let at = reporter.objects.describe(self.position);
            let fault = Fault::AbsentBlock { at, rank, absence };
            (
                fault,
                vec![reporter.sites.describe(site, self.role, self.thread)],
            )
        });
    }
}

impl Presence {
    pub fn new(block: u32, rank: usize) -> Self {
        Self {
            block,
            rank,
            ..Self::default()
        }
    }

    /// Checks an access to one of this block's shared stores, by the block whose order this is.
    #[inline(never)]
    pub fn check(
        &mut self,
        order: &mut HappensBefore,
        access: &Access,
        store: usize,
        context: &mut Context,
    ) {
        let kind = rules::classify(access.op).0.unpack();
        let role = match access.op {
            // A copy's report to its mbarrier adds nothing to what is said of its bytes.
            MemoryOp::Mbarrier(MbarrierKind::CompleteBytes) => return,
            MemoryOp::Mbarrier(_) => Role::MbarrierUse,
            _ if access.completion.is_some() => Role::Copy(kind.direction),
            _ => Role::Access {
                kind,
                bytes: Some(access.footprint.size),
            },
        };
        for lane in access.footprint.lanes {
            let offset = access.footprint.offset(lane);
            let remote = RemoteAccess {
                at: access.at,
                role,
                thread: Thread::new(order.block(), access.warp, lane),
                time: order.now(),
                position: context.reporter.shared_position(store, offset as i64),
                mbarrier: (role == Role::MbarrierUse)
                    .then_some((access.area_address + offset as u64) as u32),
            };
            let start = ClockKey::start_of(self.block);
            if !order.knows(Some(remote.thread), start, Time::START) {
                remote.report(self.rank, Absence::NotStarted, context.reporter);
            } else if self.has_exited {
                remote.report(self.rank, Absence::Exited, context.reporter);
            } else if access.completion.is_none() {
                let accesses = &mut self.accesses;
                let key = |access: &RemoteAccess| (access.thread.block, access.thread.in_block);
                match accesses.binary_search_by_key(&key(&remote), key) {
                    Ok(index) => accesses[index] = remote,
                    Err(index) => accesses.insert(index, remote),
                }
            }
        }
    }

    /// Reports the uses of a block's shared memory that its exit does not come after.
    pub fn exit(&mut self, order: &HappensBefore, transfers: &Transfers, context: &mut Context) {
        self.has_exited = true;
        if self.accesses.is_empty() && transfers.is_empty() {
            return;
        }
        let reporter = &mut *context.reporter;
        let known = order.known_to_any();
        for access in &self.accesses {
            let RemoteAccess {
                thread,
                time,
                mbarrier,
                ..
            } = *access;
            // A relaxed arrival publishes nothing, but it comes after the access all the same.
            let arrival = ClockKey::cluster_arrivals(thread.block, thread.warp());
            let signal = mbarrier.map(|address| ClockKey::signals_to(thread.block, address));
            if !known.covers(thread, time)
                && signal
                    .into_iter()
                    .chain([arrival])
                    .all(|key| known.time(key) <= time)
            {
                access.report(self.rank, Absence::Exited, reporter);
            }
        }
        for transfer in transfers.bulk_copies_beyond(&known) {
            let Area::Shared(store) = transfer.area else {
                continue;
            };
            let copy = transfer.kind.unpack().direction;
            let position = reporter.shared_position(store, transfer.span.start as i64);
            let thread = transfer.first_thread();
            if thread.block != self.block {
                let copy = RemoteAccess {
                    at: transfer.at,
                    role: Role::Copy(copy),
                    thread,
                    time: Time::START,
                    position,
                    mbarrier: None,
                };
                copy.report(self.rank, Absence::Exited, reporter);
                continue;
            }
            let site = reporter.sites.id(transfer.at);
            reporter.report(
                FoldKey::new(FindingKind::UnawaitedCopy, site),
                &|reporter| {
                    let fault = Fault::ExitUnderCopy {
                        at: reporter.objects.describe(position),
                        copy,
                        missing: match transfer.completion {
                            Completion::Mbarrier(_) => MissingWait::Mbarrier,
                            _ => MissingWait::BulkGroupReads,
                        },
                    };
                    (
                        fault,
                        vec![reporter.sites.describe(site, Role::Copy(copy), thread)],
                    )
                },
            );
        }
    }
}
