//! Compares each access with those that the shadow remembers.

use std::ops::Range;

use foldhash::HashSet;

use super::shadow::{Page, page_of};
use super::stamp::{self, BLOCK_SHIFT, THREAD_SHIFT, WARP_SHIFT};
use super::{Kind, Layout, Order, Shadow, SiteId, Thread};
use crate::FindingKind;
use crate::lanes::{LANES, Row, each};

/// What some lanes of a warp do in one memory.
pub(crate) struct Access<'a> {
    pub kind: Kind,
    pub site: SiteId,
    pub warp: usize,
    pub lanes: u32,
    /// Each lane touches `size` bytes at `base` plus its offset.
    pub base: usize,
    pub offsets: &'a Row,
    pub size: usize,
    /// The lanes whose write left the bytes as they were.
    pub unchanged: u32,
    pub reading: Reading,
}

/// What a strong access does with the value that it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Nothing, or the access is plain.
    Ignored,
    Observed,
    /// It is a compare-and-swap.
    Compared,
}

/// What the detector has found and not yet handed on.
#[derive(Default)]
pub(crate) struct Evidence {
    pub conflicts: Vec<Conflict>,
    /// Plain reads that a warp followed with a compare-and-swap there. They only guess the value, which it then checks.
    pub guesses: HashSet<SiteId>,
}

/// A race between a lane's access and an earlier one.
pub(crate) struct Conflict {
    pub class: FindingKind,
    pub lane: usize,
    pub offset: usize,
    pub earlier: (Kind, SiteId, Thread),
}

/// How far the thread of an earlier access is from the current one. `Ordered` also stands for no access.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Ordered,
    Lane,
    Warp,
    Block,
}

/// The race detector, at work on one instruction.
pub(crate) struct Tracker<'a> {
    order: &'a mut Order,
    layout: Layout,
    evidence: &'a mut Evidence,
    /// Whether stamps hold a block.
    global: bool,
}

/// What decides a [`Distance`] without a clock.
#[derive(Clone, Copy)]
struct Horizon {
    identity: u64,
    barrier: u64,
    synced: u64,
}

impl Horizon {
    #[inline(always)]
    fn distance(self, earlier: u64, ours: u64) -> Distance {
        let apart = (earlier ^ ours) & self.identity;
        if earlier == 0 || apart == 0 {
            Distance::Ordered
        } else if apart >> BLOCK_SHIFT != 0 {
            Distance::Block
        } else if earlier < self.barrier {
            Distance::Ordered
        } else if apart >> WARP_SHIFT != 0 {
            Distance::Warp
        } else if earlier < self.synced {
            Distance::Ordered
        } else {
            Distance::Lane
        }
    }

    /// Makes a read or an atomic the latest in a cell, and keeps whichever other is more likely to race later.
    #[inline(always)]
    fn remember(self, page: &mut Page, cell: usize, [near, far]: [u64; 2], ours: u64) {
        if near != 0 {
            let worth = |earlier| (self.distance(earlier, ours), earlier != 0 && Kind::of(earlier) != Kind::of(ours));
            let keeps_near = worth(near) >= worth(far).max((Distance::Ordered, true));
            if keeps_near {
                page.set_far(cell, near);
            }
            // Reads must not crowd out an atomic that later reads may race with.
            let dropped = if keeps_near { far } else { near };
            if Kind::of(dropped).writes() && Kind::of(ours) == Kind::PLAIN_READ && page.get(cell)[0] == 0 {
                page.set_write(cell, dropped);
            }
        }
        page.set_near(cell, ours);
    }
}

/// Visits each cell of each lane, with the lane's stamp.
#[inline(always)]
fn cells(shadow: &mut Shadow, access: &Access<'_>, first: u64, mut visit: impl FnMut(&mut Page, usize, usize, u64)) {
    let mut lanes = each(access.lanes).peekable();
    while let Some(&leader) = lanes.peek() {
        let offset = |lane: usize| access.base + access.offsets[lane] as usize;
        let number = page_of(offset(leader));
        let page = shadow.page(number, access.size);
        let count = access.size >> page.shift;
        while let Some(lane) = lanes.next_if(|&lane| page_of(offset(lane)) == number) {
            let cell = page.first_cell(offset(lane));
            for cell in cell..cell + count {
                visit(page, cell, lane, first | (lane as u64) << THREAD_SHIFT);
            }
        }
    }
}

/// The usual case: 32 neighbouring cells, whose last accesses are plainly ordered. Gives whether it was that case.
#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
fn record_run(shadow: &mut Shadow, access: &Access<'_>, first: u64, horizon: Horizon) -> bool {
    let (start, mut strays) = (access.offsets[0], 0);
    for (lane, offset) in access.offsets.iter().enumerate() {
        strays |= offset ^ start.wrapping_add((lane as u32).wrapping_mul(access.size as u32));
    }
    let offset = access.base + start as usize;
    let page = shadow.page(page_of(offset), access.size);
    let cell = page.first_cell(offset);
    let Some([writes, near]) = page.get_run(cell).filter(|_| strays == 0 && access.size >> page.shift == 1) else {
        return false;
    };
    let (plain_write, block) = (access.kind == Kind::PLAIN_WRITE, horizon.identity >> BLOCK_SHIFT << BLOCK_SHIFT);
    let (mut stamps, mut ordered) = ([0; LANES], true);
    for lane in 0..LANES {
        let ours = first | (lane as u64) << THREAD_SHIFT;
        let own = |earlier: u64| (earlier ^ ours) & horizon.identity == 0;
        let settled = |earlier: u64| {
            (earlier == 0) | own(earlier) | ((earlier ^ ours) & block == 0) & (earlier < horizon.barrier)
        };
        let replaceable = plain_write | (near[lane] == 0) | ((near[lane] ^ ours) & Kind::MASK == 0);
        ordered &= settled(writes[lane]) & settled(near[lane]) & replaceable;
        stamps[lane] = ours | if !plain_write & (writes[lane] != 0) & own(writes[lane]) { Kind::ECHO } else { 0 };
    }
    if ordered {
        page.set_run(cell, &stamps, plain_write);
    }
    ordered
}

impl<'a> Tracker<'a> {
    /// `grid` is the layout for global memory, and `None` for shared memory.
    #[inline(always)]
    pub fn new(order: &'a mut Order, grid: Option<Layout>, evidence: &'a mut Evidence) -> Self {
        Self { order, layout: grid.unwrap_or(Layout::SHARED), evidence, global: grid.is_some() }
    }

    #[inline(always)]
    fn stamp(&mut self, access: &Access<'_>) -> u64 {
        let time = self.order.now();
        self.layout.stamp(access.kind, access.site, access.warp, self.order.block, time)
    }

    fn horizon(&self, warp: usize) -> Horizon {
        let (barrier, synced) = (self.layout.at(self.order.barrier), self.layout.at(self.order.warps[warp].synced));
        Horizon { identity: self.layout.identity(), barrier, synced }
    }

    pub fn record(&mut self, shadow: &mut Shadow, access: &Access<'_>) {
        let (first, horizon) = (self.stamp(access), self.horizon(access.warp));
        if self.global {
            self.order.warps[access.warp].unfenced |= access.lanes;
        }
        if access.lanes == !0 && record_run(shadow, access, first, horizon) {
            return;
        }
        if access.kind == Kind::PLAIN_WRITE {
            cells(
                shadow,
                access,
                first,
                #[inline(always)]
                |page, cell, lane, ours| {
                    let earlier @ [_, near, far] = page.get(cell);
                    for stamp in earlier {
                        if horizon.distance(stamp, ours) != Distance::Ordered {
                            self.examine(access, lane, stamp, horizon.distance(stamp, ours));
                        }
                    }
                    page.set_write(cell, ours);
                    if near != 0 {
                        page.set_near(cell, 0);
                    }
                    if far != 0 {
                        page.set_far(cell, 0);
                    }
                },
            );
            return;
        }
        cells(
            shadow,
            access,
            first,
            #[inline(always)]
            |page, cell, lane, mut ours| {
                let [write, mut near, mut far] = page.get(cell);
                if write != 0 {
                    let distance = horizon.distance(write, ours);
                    let echoes = distance != Distance::Ordered && self.examine(access, lane, write, distance);
                    if echoes || (write ^ ours) & horizon.identity == 0 {
                        ours |= Kind::ECHO;
                    } else if access.reading != Reading::Ignored && !Kind::of(write).is_weak() {
                        page.set_write(cell, 0);
                    }
                }
                if access.reading == Reading::Compared
                    && near >= horizon.barrier.max(1)
                    && Kind::of(near) == Kind::PLAIN_READ
                    && ((near ^ ours) & horizon.identity) >> WARP_SHIFT == 0
                {
                    self.evidence.guesses.insert(stamp::site(near));
                }
                if Kind::of(near | far | ours).writes() {
                    for (slot, stamp) in [&mut near, &mut far].into_iter().enumerate() {
                        let distance = horizon.distance(*stamp, ours);
                        if distance == Distance::Ordered {
                            continue;
                        }
                        self.examine(access, lane, *stamp, distance);
                        // A strong write precedes whatever follows a read that saw it.
                        if access.reading != Reading::Ignored && Kind::of(*stamp).writes() {
                            *stamp = 0;
                            if slot == 1 {
                                page.set_far(cell, 0);
                            }
                        }
                    }
                }
                horizon.remember(page, cell, [near, far], ours);
            },
        );
    }

    /// Decides about two accesses that no barrier orders. Gives whether they only concern equal values.
    #[inline(always)]
    fn examine(&mut self, access: &Access<'_>, lane: usize, earlier: u64, distance: Distance) -> bool {
        let (ours, theirs) = (access.kind, Kind::of(earlier));
        let racy = ours.is_weak()
            || theirs.is_weak()
            || distance == Distance::Block && (ours.is_block_scoped() || theirs.is_block_scoped());
        let lockstep = distance == Distance::Lane && ours.is_volatile() && theirs.is_volatile();
        (ours.writes() || theirs.writes()) && (racy || lockstep) && self.judge(access, lane, earlier, lockstep)
    }

    #[inline(never)]
    fn judge(&mut self, access: &Access<'_>, lane: usize, earlier: u64, lockstep: bool) -> bool {
        let (ours, theirs, thread) = (access.kind, Kind::of(earlier), stamp::thread(earlier));
        let block = if self.global { self.layout.block(earlier) } else { self.order.block };
        if self.order.precedes(block, thread, self.layout.time(earlier), theirs.writes(), access.warp, lane) {
            return false;
        }
        let unchanged = access.unchanged >> lane & 1 != 0;
        let same_value = match (ours.writes(), theirs.writes()) {
            (true, true) => unchanged,
            (true, false) => unchanged && earlier & Kind::ECHO != 0,
            _ => self.order.warps[access.warp].echoes >> lane & 1 != 0 && theirs == Kind::PLAIN_WRITE,
        };
        let class = if lockstep {
            // A volatile flag after a fence is a hand-off, which needs no lockstep.
            let writer = if ours.writes() { access.warp * LANES + lane } else { thread };
            if same_value || self.order.has_fenced(writer) {
                return false;
            }
            FindingKind::WarpSynchronous
        } else if same_value {
            FindingKind::SameValueWrite
        } else {
            FindingKind::Race
        };
        if same_value && ours.writes() {
            self.order.warps[access.warp].echoes |= 1 << lane;
            if block == self.order.block {
                self.order.warps[thread / LANES].echoes |= 1 << (thread % LANES);
            }
        }
        let earlier = (theirs, stamp::site(earlier), Thread { block, thread: thread as u32 });
        self.evidence.conflicts.push(Conflict {
            class,
            lane,
            offset: access.base + access.offsets[lane] as usize,
            earlier,
        });
        same_value
    }
}

struct LoggedRead {
    offsets: Row,
    base: usize,
    stamp: u64,
    lanes: u32,
    size: u32,
}

/// Reads of a shared array since the last barrier. They go into its shadow only if a write comes near them.
#[derive(Default)]
pub(crate) struct ReadLog {
    reads: Vec<LoggedRead>,
    /// The array has 64 segments, of two to this power bytes.
    shift: u32,
    read_segments: u64,
    written_segments: u64,
}

impl ReadLog {
    const CAPACITY: usize = 4096;

    pub fn new(len: usize) -> Self {
        Self { shift: len.div_ceil(64).next_power_of_two().ilog2(), ..Self::default() }
    }

    /// After a barrier, nothing earlier can race.
    pub fn clear(&mut self) {
        self.reads.clear();
        (self.read_segments, self.written_segments) = (0, 0);
    }

    /// `span` covers the bytes of every lane.
    #[inline(always)]
    pub fn record(&mut self, tracker: &mut Tracker<'_>, shadow: &mut Shadow, access: &Access<'_>, span: &Range<usize>) {
        let segments = (!0 << (span.start >> self.shift)) & (!0 >> (63 - ((span.end - 1) >> self.shift)));
        if access.kind == Kind::PLAIN_READ && segments & self.written_segments == 0 {
            if self.reads.len() == Self::CAPACITY {
                self.flush(tracker, shadow);
            }
            self.read_segments |= segments;
            let (stamp, size) = (tracker.stamp(access), access.size as u32);
            self.reads.push(LoggedRead {
                offsets: *access.offsets,
                base: access.base,
                stamp,
                lanes: access.lanes,
                size,
            });
            return;
        }
        if access.kind.writes() {
            self.written_segments |= segments;
            if segments & self.read_segments != 0 {
                self.flush(tracker, shadow);
            }
        }
        tracker.record(shadow, access);
    }

    #[inline(never)]
    fn flush(&mut self, tracker: &Tracker<'_>, shadow: &mut Shadow) {
        self.read_segments = 0;
        for read in self.reads.drain(..) {
            let (warp, offsets) = (stamp::thread(read.stamp) / LANES, &read.offsets);
            let (kind, site, lanes, size) = (Kind::PLAIN_READ, SiteId::UNKNOWN, read.lanes, read.size as usize);
            let access = Access {
                kind,
                site,
                warp,
                lanes,
                base: read.base,
                offsets,
                size,
                unchanged: 0,
                reading: Reading::Ignored,
            };
            // A `__syncwarp` that came after this read says nothing about the reads before it.
            let horizon = tracker.horizon(warp);
            let horizon = Horizon { synced: if read.stamp < horizon.synced { 0 } else { horizon.synced }, ..horizon };
            cells(
                shadow,
                &access,
                read.stamp,
                #[inline(always)]
                |page, cell, _, ours| {
                    let [_, near, far] = page.get(cell);
                    horizon.remember(page, cell, [near, far], ours);
                },
            );
        }
    }
}
