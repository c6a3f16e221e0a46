//! Loads and stores.

use super::pointers::{Area, Part, Pointers, count_bytes};
use super::registers::{lanes_where, row_of};
use super::step::Step;
use super::warp::Poll;
use crate::FindingKind;
use crate::code::{Reg, Semantics, Strength, Transfer};
use crate::detect::{Access, Cause, Conflict, Key, Kind, Origin, Taint, Tracker};
use crate::device::Store;
use crate::lanes::{LANES, Row, each};

/// The registers of a load or a store. Each takes `size` bytes of memory in turn.
#[derive(Clone, Copy)]
pub(super) struct Pieces<'a> {
    pub rows: &'a [Reg],
    pub size: usize,
    pub signed: bool,
}

impl<'a> Pieces<'a> {
    pub fn words(rows: &'a [Reg]) -> Self {
        Self { rows, size: 4, signed: false }
    }

    #[inline(always)]
    fn of(transfer: &'a Transfer) -> Self {
        Self { rows: &transfer.rows, size: transfer.piece_bytes, signed: transfer.signed }
    }

    #[inline(always)]
    fn total(self) -> usize {
        self.rows.len() * self.size
    }

    /// The mask of a piece's bytes.
    fn bytes(self) -> u8 {
        (1 << self.size) - 1
    }

    /// The undefined bytes of a register into which a piece with these undefined bytes is loaded.
    fn extend_bytes(self, bytes: u8) -> u8 {
        let bytes = bytes & self.bytes();
        if self.signed && bytes >> (self.size - 1) != 0 { bytes | 0xf & !self.bytes() } else { bytes }
    }
}

/// Extends the low `size` bytes to a word.
#[inline(always)]
pub(super) fn extend(bits: u32, size: usize, signed: bool) -> u32 {
    let spare = 32 - 8 * size as u32;
    if signed { ((bits << spare) as i32 >> spare) as u32 } else { bits << spare >> spare }
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
pub(super) fn load(step: &mut Step<'_, '_>, transfer: &Transfer) {
    let mut pointers = step.pointers(&transfer.address);
    step.load_inline(&mut pointers, Pieces::of(transfer), transfer.semantics);
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
pub(super) fn store(step: &mut Step<'_, '_>, transfer: &Transfer) {
    let mut pointers = step.pointers(&transfer.address);
    step.store_inline(&mut pointers, Pieces::of(transfer), transfer.semantics);
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
pub(super) fn load_from(step: &mut Step<'_, '_>, pointers: &mut Pointers, pieces: Pieces<'_>) {
    step.load_inline(pointers, pieces, Semantics::WEAK);
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
pub(super) fn store_to(step: &mut Step<'_, '_>, pointers: &mut Pointers, pieces: Pieces<'_>) {
    step.store_inline(pointers, pieces, Semantics::WEAK);
}

/// Whether each lane's bytes follow those of the lane before.
#[inline(always)]
fn is_contiguous(part: &Part, size: usize) -> bool {
    part.span.len() == LANES * size
        && lanes_where(|lane| part.offsets[lane] != part.offsets[0].wrapping_add((lane * size) as u32)) == 0
}

#[inline(always)]
fn gather<T: bytemuck::Pod + Into<u32>>(store: &Store, part: &Part, piece: usize, contiguous: bool) -> Row {
    let size = size_of::<T>();
    let elements = &store.view::<T>()[part.base / size + piece..];
    if contiguous {
        let elements = &elements[part.offsets[0] as usize / size..][..LANES];
        return row_of(|lane| elements[lane].into());
    }
    row_of(|lane| elements[part.offsets[lane] as usize / size].into())
}

/// Gives the lanes that changed nothing.
#[inline(always)]
fn scatter<T: bytemuck::Pod + Eq>(
    store: &mut Store,
    part: &Part,
    piece: usize,
    contiguous: bool,
    value: impl Fn(usize) -> T,
) -> u32 {
    let size = size_of::<T>();
    let elements = &mut store.view_mut::<T>()[part.base / size + piece..];
    if contiguous {
        let elements = &mut elements[part.offsets[0] as usize / size..][..LANES];
        let unchanged = lanes_where(|lane| elements[lane] == value(lane));
        elements.iter_mut().enumerate().for_each(|(lane, element)| *element = value(lane));
        return unchanged;
    }
    let mut unchanged = 0;
    for lane in each(part.lanes) {
        let old = std::mem::replace(&mut elements[part.offsets[lane] as usize / size], value(lane));
        unchanged |= u32::from(old == value(lane)) << lane;
    }
    unchanged
}

impl Step<'_, '_> {
    #[inline(always)]
    pub fn store_of(&mut self, area: Area) -> &mut Store {
        match area {
            Area::Shared(index) => &mut self.block.shared[index].store,
            Area::Global(index) => &mut self.grid.global.targets[index].allocation.store,
            Area::Local(_) => unreachable!("local memory lies in the registers"),
        }
    }

    #[inline(always)]
    fn load_inline(&mut self, pointers: &mut Pointers, pieces: Pieces<'_>, semantics: Semantics) {
        let size = pieces.total();
        while let Some(part) = self.next_part(pointers, size, false) {
            if let Area::Local(row) = part.area {
                self.load_local(row, &part, pieces);
                continue;
            }
            let contiguous = pieces.rows.len() == 1 && is_contiguous(&part, size);
            for (piece, reg) in pieces.rows.iter().enumerate() {
                let store = self.store_of(part.area);
                let mut value = match pieces.size {
                    4 => gather::<u32>(store, &part, piece, contiguous),
                    2 => gather::<u16>(store, &part, piece, contiguous),
                    _ => gather::<u8>(store, &part, piece, contiguous),
                };
                if pieces.signed && pieces.size < 4 {
                    value = row_of(|lane| extend(value[lane], pieces.size, true));
                }
                self.warp.registers.set(reg.row(self.base), &value, part.lanes);
            }
            let defined = &self.store_of(part.area).defined;
            if part.span.len() > 1024 || !defined.all(part.span.clone()) {
                let holed = part.lanes & lanes_where(|lane| defined.holes(part.offset(lane), size) != 0);
                if holed != 0 {
                    self.load_taints(&part, pieces, holed);
                }
            }
            let strong = semantics.strength != Strength::Weak;
            self.watch(&part, size, Kind::new(semantics.strength, false), 0, strong);
            if strong {
                self.synchronise(pointers, &part, semantics, true, false);
                self.poll(&part, pieces.rows);
            }
        }
        if pointers.faulted != 0 {
            self.spoil(pieces.rows, pointers.faulted);
        }
    }

    #[inline(always)]
    fn store_inline(&mut self, pointers: &mut Pointers, pieces: Pieces<'_>, semantics: Semantics) {
        let size = pieces.total();
        while let Some(part) = self.next_part(pointers, size, true) {
            if let Area::Local(row) = part.area {
                self.store_local(row, &part, pieces);
                continue;
            }
            let contiguous = is_contiguous(&part, size);
            let (mut unchanged, mut undefined, whole) = (!0, 0, contiguous && pieces.rows.len() == 1);
            for (piece, reg) in pieces.rows.iter().enumerate() {
                let value = *self.get(*reg);
                undefined |= self.warp.registers.undefined(reg.row(self.base));
                let store = self.store_of(part.area);
                unchanged &= match pieces.size {
                    4 => scatter(store, &part, piece, whole, |lane| value[lane]),
                    2 => scatter(store, &part, piece, whole, |lane| value[lane] as u16),
                    _ => scatter(store, &part, piece, whole, |lane| value[lane] as u8),
                };
            }
            let defined = &mut self.store_of(part.area).defined;
            if contiguous {
                defined.fill(part.span.clone(), true);
            } else {
                each(part.lanes).for_each(|lane| defined.set(part.offset(lane), !0 >> (32 - size)));
            }
            if undefined & part.lanes != 0 {
                self.store_taints(&part, pieces, undefined & part.lanes);
            }
            self.watch(&part, size, Kind::new(semantics.strength, true), unchanged, false);
            if semantics.strength != Strength::Weak {
                self.synchronise(pointers, &part, semantics, false, true);
            }
        }
    }

    #[inline(always)]
    fn load_local(&mut self, first_row: usize, part: &Part, pieces: Pieces<'_>) {
        let uniform = part.span.len() == pieces.total();
        for (piece, reg) in pieces.rows.iter().enumerate() {
            let (to, offset) = (reg.row(self.base), |lane| part.offset(lane) + piece * pieces.size);
            let from = first_row + offset(0) / 4;
            if uniform && self.warp.registers.undefined(from) & part.lanes == 0 {
                let (words, shift) = (self.warp.registers.get(from), offset(0) % 4 * 8);
                let value = row_of(|lane| extend(words[lane] >> shift, pieces.size, pieces.signed));
                self.warp.registers.set(to, &value, part.lanes);
            } else {
                each(part.lanes).for_each(|lane| self.load_local_lane(to, first_row, offset(lane), lane, pieces));
            }
        }
    }

    fn load_local_lane(&mut self, to: usize, first_row: usize, offset: usize, lane: usize, pieces: Pieces<'_>) {
        let (from, byte) = (first_row + offset / 4, offset % 4);
        let value = extend(self.warp.registers.get(from)[lane] >> (8 * byte), pieces.size, pieces.signed);
        let bytes = pieces.extend_bytes(self.warp.registers.taint(from, lane).bytes >> byte);
        let origin = (bytes != 0).then(|| self.taint(from, lane).origin);
        self.warp.registers.set_lane(to, lane, value);
        if let Some(origin) = origin {
            self.warp.registers.set_taint(to, lane, Taint { bytes, origin });
        }
    }

    #[inline(always)]
    fn store_local(&mut self, first_row: usize, part: &Part, pieces: Pieces<'_>) {
        let uniform = part.span.len() == pieces.total() && pieces.size == 4;
        for (piece, reg) in pieces.rows.iter().enumerate() {
            let (from, offset) = (reg.row(self.base), |lane| part.offset(lane) + piece * pieces.size);
            if uniform && self.warp.registers.undefined(from) & part.lanes == 0 {
                let value = *self.warp.registers.get(from);
                self.warp.registers.set(first_row + offset(0) / 4, &value, part.lanes);
            } else {
                each(part.lanes).for_each(|lane| self.store_local_lane(from, first_row, offset(lane), lane, pieces));
            }
        }
    }

    fn store_local_lane(&mut self, from: usize, first_row: usize, offset: usize, lane: usize, pieces: Pieces<'_>) {
        let (to, byte) = (first_row + offset / 4, offset % 4);
        let (new, old) = (self.taint(from, lane), self.warp.registers.taint(to, lane));
        let registers = &mut self.warp.registers;
        let mask = extend(!0, pieces.size, false) << (8 * byte);
        registers.set_lane(to, lane, registers.get(to)[lane] & !mask | registers.get(from)[lane] << (8 * byte) & mask);
        let (spoilt, kept) = ((new.bytes & pieces.bytes()) << byte, old.bytes & !(pieces.bytes() << byte));
        let origin = if spoilt != 0 { new.origin } else { old.origin };
        registers.set_taint(to, lane, Taint { bytes: spoilt | kept, origin });
    }

    /// Where the undefined byte at an offset came from.
    pub fn origin_in_memory(&mut self, area: Area, offset: usize, lane: usize) -> Origin {
        let in_flight = self.block.copies.iter().any(|copies| copies.covers(area, offset));
        match self.store_of(area).origin(offset) {
            Some([_, origin]) if !in_flight => origin,
            _ => self.origin_at(if in_flight { Cause::UnawaitedCopy } else { Cause::Unwritten }, area, offset, lane),
        }
    }

    pub fn origin_at(&mut self, cause: Cause, area: Area, offset: usize, lane: usize) -> Origin {
        let (object, offset, _) = self.name(area, offset as i64).unwrap_or_default();
        self.origin(cause, object, lane, offset as usize)
    }

    #[cold]
    fn load_taints(&mut self, part: &Part, pieces: Pieces<'_>, lanes: u32) {
        for lane in each(lanes) {
            for (piece, reg) in pieces.rows.iter().enumerate() {
                let offset = part.offset(lane) + piece * pieces.size;
                let holes = self.store_of(part.area).defined.holes(offset, pieces.size) as u8;
                if holes != 0 {
                    let origin = self.origin_in_memory(part.area, offset + holes.trailing_zeros() as usize, lane);
                    self.warp.registers.set_taint(
                        reg.row(self.base),
                        lane,
                        Taint { bytes: pieces.extend_bytes(holes), origin },
                    );
                }
            }
        }
    }

    #[cold]
    fn store_taints(&mut self, part: &Part, pieces: Pieces<'_>, lanes: u32) {
        for lane in each(lanes) {
            for (piece, reg) in pieces.rows.iter().enumerate() {
                let (offset, taint) = (part.offset(lane) + piece * pieces.size, self.taint(reg.row(self.base), lane));
                if taint.bytes & pieces.bytes() != 0 {
                    let store = self.origin_at(Cause::Stored, part.area, offset, lane);
                    self.store_of(part.area).spoil(offset, taint.bytes & pieces.bytes(), store, taint.origin);
                }
            }
        }
    }

    /// Shows an access to the race detector.
    #[inline(always)]
    pub fn watch(&mut self, part: &Part, size: usize, kind: Kind, unchanged: u32, observes: bool) {
        let (grid, block) = (&mut *self.grid, &mut *self.block);
        if matches!(part.area, Area::Global(index) if !grid.global.targets[index].may_change(&part.span)) {
            return;
        }
        let (site, warp) = (grid.reporter.site(self.frame.trace, self.pc, size), self.warp.index);
        let access = Access {
            kind,
            site,
            warp,
            lanes: part.lanes,
            base: part.base,
            offsets: &part.offsets,
            size,
            unchanged,
            observes,
        };
        match part.area {
            Area::Shared(index) => {
                let (array, mut tracker) =
                    (&mut block.shared[index], Tracker::new(&mut block.order, None, &mut grid.conflicts));
                array.log.record(&mut tracker, &mut array.shadow, &access, &part.span);
            }
            Area::Global(index) => {
                let mut tracker = Tracker::new(&mut block.order, Some(grid.layout), &mut grid.conflicts);
                tracker.record(&mut grid.global.targets[index].shadow, &access);
            }
            Area::Local(_) => {}
        }
        if !grid.conflicts.is_empty() {
            self.report_races(part.area, kind, size);
        }
    }

    #[cold]
    fn report_races(&mut self, area: Area, kind: Kind, size: usize) {
        let (site, mut conflicts) = (self.site(), std::mem::take(&mut self.grid.conflicts));
        conflicts.dedup_by_key(|conflict| (conflict.lane, conflict.earlier.1, conflict.class));
        for Conflict { class, lane, offset, earlier: (other_kind, other_site, other) } in conflicts {
            let ((object, offset, _), thread) = (self.name(area, offset as i64).unwrap_or_default(), self.thread(lane));
            self.grid.reporter.report(Key { object, ..Key::new(class, site).against(other_site) }, &|reporter| {
                let threads = match (thread.block == other.block, thread.thread / 32 == other.thread / 32) {
                    (false, _) => "threads of different blocks",
                    (true, false) => "threads of different warps",
                    (true, true) => "lanes of one warp",
                };
                let (place, first, second) = (reporter.subject(object).place(offset), other_kind.name(), kind.name());
                let summary = match class {
                    FindingKind::SameValueWrite => {
                        format!("two {threads} write the same value to {place}, and nothing orders them")
                    }
                    FindingKind::WarpSynchronous => {
                        format!("only lockstep would order the {first} and the {second} of {place} by two {threads}")
                    }
                    _ => format!("nothing orders the {first} and the {second} of {place} by two {threads}"),
                };
                let role = |name: &str, size: Option<usize>| {
                    size.map_or(name.to_owned(), |size| format!("{name} of {}", count_bytes(size)))
                };
                let earlier = reporter.describe(other_site, role(first, reporter.bytes(other_site)), other);
                (summary, vec![reporter.describe(site, role(second, Some(size)), thread), earlier])
            });
        }
    }

    /// Lets a strong access take what was released at its address, and hand on what its thread has released.
    pub fn synchronise(&mut self, pointers: &Pointers, part: &Part, semantics: Semantics, reads: bool, writes: bool) {
        let (order, warp, global) = (&mut self.block.order, self.warp.index, matches!(part.area, Area::Global(_)));
        for lane in each(part.lanes) {
            if reads {
                order.read(warp, lane, pointers.address(lane), semantics, global.then_some(&self.grid.releases));
            }
            if writes {
                order.write(warp, lane, pointers.address(lane), semantics, global.then_some(&mut self.grid.releases));
            }
        }
    }

    /// Notes a strong read into `rows`. If it found what it found last time, the warp is waiting for something.
    pub fn poll(&mut self, part: &Part, rows: &[Reg]) {
        let mut fingerprint = u64::from(part.lanes);
        for lane in each(part.lanes) {
            let value = rows.iter().fold(0, |value, &reg| value ^ self.get(reg)[lane]);
            fingerprint =
                (fingerprint ^ (u64::from(value) << 32 | u64::from(part.offsets[lane]))).wrapping_mul(0x100_0000_01b3);
        }
        let (poll, global) = (Poll { pc: self.pc, fingerprint }, matches!(part.area, Area::Global(_)));
        let polls = &mut self.warp.polls;
        let failed = std::mem::replace(&mut polls[self.pc % polls.len()], poll) == poll;
        self.warp.stalled |= failed;
        self.block.watched_global |= global;
        self.block.waits_for_global |= global && failed;
        if global {
            // Another block may yet end a wait at one of this block's mbarriers.
            self.block.fruitless_waits = 0;
        }
    }
}
