//! The interpreter's fast path: a whole warp that computes with defined values, and makes plain, sound accesses.
//!
//! It reports nothing. At any doubt it stops before the operation has had an effect, and leaves that one to `step`.

use std::ops::Range;

use super::block::{BlockState, SharedArray};
use super::registers::{Line, blend, none_of, row_of};
use super::schedule::SHUFFLED_BLOCKS;
use super::simd::{self, Extent};
use super::step::Step;
use super::{Grid, transfer};
use crate::address;
use crate::code::{Action, Address, Calculation, Reg, Strength, Transfer};
use crate::detect::{Access, Kind, ReadLog, Shadow, Trace, Tracker, WarpRun};
use crate::device::Store;
use crate::lanes::{LANES, MAX_SOURCES, Results, Row, is_run};
use crate::syntax::Space;

/// Runs operations until one is in doubt, or a backward branch comes after `until` steps.
#[multiversion::multiversion(targets("x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt"))]
pub(super) fn run(step: &mut Step<'_, '_>, until: u64, results: &mut Results) {
    let (ops, mut pc, mut steps) = (&step.grid.executable.ops[..], step.pc, step.grid.steps);
    let until = if step.warp.stalled { 0 } else { until };
    let mut rows = Rows { lines: &mut step.warp.registers.lines, base: step.base };
    let mut memory = Memory { grid: step.grid, block: step.block, warp: step.warp.index, trace: step.frame.trace };
    loop {
        let (op, mut next) = (&ops[pc], pc.wrapping_add(1));
        let lanes = match op.guard {
            None => !0,
            Some(guard) => match rows.get(guard.predicate).map(simd::odd_lanes) {
                Some(holds) if guard.negated => !holds,
                Some(holds) => holds,
                None => break,
            },
        };
        let done = match &op.action {
            _ if lanes != !0 => (lanes == 0).then_some(()),
            Action::Calculate(calculation) => rows.calculate(calculation, results),
            Action::Move { to, from, rows: count } => rows.copy(*to, *from, *count),
            Action::Select { to, yes, no, predicate, rows: 1 } => rows.select(to[0], yes[0], no[0], *predicate),
            Action::Load(load) => memory.load(&mut rows, load, pc),
            Action::Store(store) => memory.store(&rows, store, pc),
            &Action::Branch(target) => (target > pc || steps < until).then(|| next = target),
            _ => None,
        };
        if done.is_none() {
            break;
        }
        (pc, steps) = (next, steps.wrapping_add(1));
    }
    (step.pc, step.grid.steps) = (pc, steps);
}

/// A warp's rows, as one frame names them.
struct Rows<'a> {
    lines: &'a mut [Line],
    base: usize,
}

impl Rows<'_> {
    /// `None` if any lane is undefined.
    #[inline(always)]
    fn get(&self, reg: Reg) -> Option<&Row> {
        let line = &self.lines[reg.row(self.base)];
        (line.undefined == 0).then_some(&line.words)
    }

    #[inline(always)]
    fn set(&mut self, reg: Reg, words: Row) {
        let line = &mut self.lines[reg.row(self.base)];
        (line.words, line.undefined) = (words, 0);
    }

    #[inline(always)]
    fn copy(&mut self, to: [Reg; 2], from: [Reg; 2], count: usize) -> Option<()> {
        if count == 2 {
            self.get(from[1])?;
        }
        self.set(to[0], *self.get(from[0])?);
        if count == 2 {
            self.set(to[1], *self.get(from[1])?);
        }
        Some(())
    }

    #[inline(always)]
    fn select(&mut self, to: Reg, yes: Reg, no: Reg, predicate: Reg) -> Option<()> {
        self.set(to, blend(simd::odd_lanes(self.get(predicate)?), self.get(yes)?, self.get(no)?));
        Some(())
    }

    #[inline(always)]
    fn calculate(&mut self, calculation: &Calculation, results: &mut Results) -> Option<()> {
        let (compute, mut sources) = (&calculation.compute, [&[0; LANES]; MAX_SOURCES]);
        for index in 0..MAX_SOURCES {
            if index == compute.source_rows {
                break;
            }
            sources[index] = self.get(calculation.sources[index])?;
        }
        compute.run(&sources, results, !0);
        for (index, result) in results.iter().enumerate() {
            if index == compute.result_rows {
                break;
            }
            self.set(calculation.results[index], *result);
        }
        Some(())
    }
}

struct Memory<'s, 'a> {
    grid: &'s mut Grid<'a>,
    block: &'s mut BlockState,
    warp: usize,
    trace: Trace,
}

/// The shared array or the allocation that an access lies in.
struct Place<'a> {
    store: &'a mut Store,
    /// Covers the bytes of every lane.
    span: Range<usize>,
    /// `None` for bytes that nothing can write.
    watcher: Option<(Tracker<'a>, &'a mut Shadow)>,
    /// `None` for global memory.
    log: Option<&'a mut ReadLog>,
}

impl Memory<'_, '_> {
    /// Finds the `len` bytes that start at `operand`, where the low word of its register is `least`.
    #[inline(always)]
    fn place(&mut self, rows: &Rows<'_>, operand: &Address, least: u32, len: usize, writes: bool) -> Option<Place<'_>> {
        let span = |offset: i64| usize::try_from(offset).ok().map(|start| start..start.wrapping_add(len));
        let (order, evidence) = (&mut self.block.order, &mut self.grid.evidence);
        if operand.space == Space::Shared {
            let (index, offset) = address::window(least.wrapping_add(operand.offset as u32).into());
            let (SharedArray { store, shadow, log }, span) = (self.block.shared.get_mut(index)?, span(offset)?);
            let watcher = Some((Tracker::new(order, None, evidence), shadow));
            return (span.end <= store.len).then_some(Place { store, span, watcher, log: Some(log) });
        }
        let high = rows.get(operand.high)?;
        if operand.space == Space::Local || !none_of(|lane| high[lane] ^ high[0]) {
            return None;
        }
        let address = (u64::from(high[0]) << 32 | u64::from(least)).wrapping_add_signed(operand.offset);
        let (target, span) = (self.grid.global.touched(address::slot(address))?, span(address::offset(address))?);
        let granted = target.spans.iter().find(|open| open.bytes.start <= span.start && span.end <= open.bytes.end)?;
        if writes && !granted.writable {
            return None;
        }
        let tracker = target.may_change(&span).then(|| Tracker::new(order, Some(self.grid.layout), evidence));
        Some(Place {
            store: &mut target.allocation.store,
            span,
            watcher: tracker.zip(Some(&mut target.shadow)),
            log: None,
        })
    }

    /// The words that a kernel with one element for each thread reaches when the next run of blocks starts.
    #[inline(always)]
    fn words_ahead(&self, size: usize) -> usize {
        (self.grid.threads * SHUFFLED_BLOCKS as usize / 4).wrapping_mul(size)
    }

    #[inline(always)]
    fn load(&mut self, rows: &mut Rows<'_>, load: &Transfer, pc: usize) -> Option<()> {
        let (low, size) = (rows.get(load.address.low)?, load.rows.len().wrapping_mul(load.piece_bytes));
        let Extent { min, max, any } = simd::extent(low);
        let offsets = row_of(|lane| low[lane].wrapping_sub(min));
        let (site, warp) = (self.grid.reporter.site(self.trace, pc, size), self.warp);
        let (len, ahead) = ((max.wrapping_sub(min) as usize).wrapping_add(size), self.words_ahead(size));
        let Place { store, span, watcher, log } = self.place(rows, &load.address, min, len, false)?;
        let is_aligned = (any as usize | span.start) & size.wrapping_sub(1) == 0;
        if load.semantics.strength != Strength::Weak || !is_aligned || !store.defined.surely_all(&span) {
            return None;
        }
        if log.is_none() {
            simd::prefetch(store.view(), (span.start / 4).wrapping_add(ahead));
            simd::prefetch(store.view(), (span.end.wrapping_sub(1) / 4).wrapping_add(ahead));
        }
        let is_recorded = match (watcher, log) {
            (None, _) => true,
            (Some((mut tracker, _)), Some(log)) => {
                log.put_off(&mut tracker, &Access::plain_read(site, warp, !0, span.start, &offsets, size), &span)
            }
            (Some((mut tracker, shadow)), None) => {
                let run = WarpRun { kind: Kind::PLAIN_READ, site, warp, offset: span.start, size };
                is_run(&offsets, size) && tracker.record_at_a_glance(shadow, &run)
            }
        };
        is_recorded.then_some(())?;
        for (piece, &reg) in load.rows.iter().enumerate() {
            rows.set(reg, transfer::read_piece(store, span.start, &offsets, piece, load.piece_bytes, load.signed));
        }
        Some(())
    }

    #[inline(always)]
    fn store(&mut self, rows: &Rows<'_>, transfer: &Transfer, pc: usize) -> Option<()> {
        let (&[reg], size) = (&transfer.rows[..], transfer.piece_bytes) else { return None };
        let (low, value) = (rows.get(transfer.address.low)?, rows.get(reg)?);
        // A run that wraps round its low word is no run.
        if transfer.semantics.strength != Strength::Weak || !is_run(low, size) || low[LANES - 1] < low[0] {
            return None;
        }
        let (site, warp) = (self.grid.reporter.site(self.trace, pc, size), self.warp);
        let Place { store, span, watcher, log } =
            self.place(rows, &transfer.address, low[0], size.wrapping_mul(LANES), true)?;
        let ((mut tracker, shadow), run) =
            (watcher?, WarpRun { kind: Kind::PLAIN_WRITE, site, warp, offset: span.start, size });
        let is_clear = span.start & size.wrapping_sub(1) == 0 && log.is_none_or(|log| log.avoids_reads(&span));
        (is_clear && tracker.record_at_a_glance(shadow, &run)).then_some(())?;
        match size {
            4 => *store.run_mut(span.start) = *value,
            2 => *store.run_mut(span.start) = value.map(|word| word as u16),
            _ => *store.run_mut(span.start) = value.map(|word| word as u8),
        }
        if !store.defined.starts_full(span.end) {
            store.defined.fill(span, true);
        }
        Some(())
    }
}
