//! A warp's rows: its inputs, and each lane's stack of registers and local memory in that lane's column.

use super::simd;
use crate::detect::{Origin, Taint};
use crate::lanes::{LANES, Row};

/// A row that does not straddle cache lines.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line(Row);

/// Masks of lanes.
#[derive(Clone, Copy, Default)]
struct Marks {
    undefined: u32,
    /// Undefined lanes that have a [`Taint`]. The others have not been written since their frame began.
    traced: u32,
}

#[derive(Default)]
pub(super) struct Registers {
    lines: Vec<Line>,
    marks: Vec<Marks>,
    taints: Vec<Option<Box<[Taint; LANES]>>>,
}

/// The mask of the lanes that pass a test.
#[inline(always)]
pub(super) fn lanes_where(test: impl Fn(usize) -> bool) -> u32 {
    let mut lanes = 0;
    for lane in 0..LANES {
        lanes |= if test(lane) { 1 << lane } else { 0 };
    }
    lanes
}

/// Whether every lane gives zero.
#[inline(always)]
pub(super) fn none_of(value: impl Fn(usize) -> u32) -> bool {
    let mut any = 0;
    for lane in 0..LANES {
        any |= value(lane);
    }
    any == 0
}

#[inline(always)]
pub(super) fn row_of(value: impl Fn(usize) -> u32) -> Row {
    let mut row = [0; LANES];
    for (lane, word) in row.iter_mut().enumerate() {
        *word = value(lane);
    }
    row
}

#[inline(always)]
pub(super) fn blend(lanes: u32, inside: &Row, outside: &Row) -> Row {
    row_of(|lane| {
        let mask = if lanes & 1 << lane != 0 { !0 } else { 0 };
        inside[lane] & mask | outside[lane] & !mask
    })
}

impl Registers {
    /// Makes rows hold nothing in some lanes, and adds them if they are new.
    pub fn unset(&mut self, rows: std::ops::Range<usize>, lanes: u32) {
        if self.lines.len() < rows.end {
            self.lines.resize(rows.end, Line::default());
            self.marks.resize(rows.end, Marks::default());
        }
        for marks in &mut self.marks[rows] {
            *marks = Marks { undefined: marks.undefined | lanes, traced: marks.traced & !lanes };
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &Row {
        &self.lines[row].0
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn holds(&self, row: usize) -> u32 {
        simd::odd_lanes(self.get(row))
    }

    /// Gives some lanes defined values.
    #[inline(always)]
    pub fn set(&mut self, row: usize, value: &Row, lanes: u32) {
        let line = &mut self.lines[row].0;
        if lanes == !0 {
            *line = *value;
        } else {
            *line = blend(lanes, value, line);
        }
        self.marks[row].undefined &= !lanes;
    }

    #[inline(always)]
    pub fn set_lane(&mut self, row: usize, lane: usize, value: u32) {
        self.lines[row].0[lane] = value;
        self.marks[row].undefined &= !(1 << lane);
    }

    /// The lanes in which some byte is undefined.
    #[inline(always)]
    pub fn undefined(&self, row: usize) -> u32 {
        self.marks[row].undefined
    }

    pub fn taint(&self, row: usize, lane: usize) -> Taint {
        let marks = self.marks[row];
        match self.taints.get(row) {
            _ if marks.undefined >> lane & 1 == 0 => Taint::default(),
            Some(Some(taints)) if marks.traced >> lane & 1 != 0 => taints[lane],
            _ => Taint::whole(Origin::default()),
        }
    }

    pub fn set_taint(&mut self, row: usize, lane: usize, taint: Taint) {
        if taint.bits == 0 {
            self.marks[row].undefined &= !(1 << lane);
            return;
        }
        if self.taints.len() <= row {
            self.taints.resize(self.lines.len(), None);
        }
        self.taints[row].get_or_insert_default()[lane] = taint;
        self.marks[row].undefined |= 1 << lane;
        self.marks[row].traced |= 1 << lane;
    }
}
