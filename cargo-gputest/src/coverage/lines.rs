//! From the counts of a function's instructions to those of its source lines.
//!
//! A line may stand in a function many times, inlined or unrolled, and each time as several
//! instructions. The kind of instruction of which it has the fewest is taken to stand once in each copy,
//! so the line's count is the sum over that kind.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::evidence;
use crate::instruction::Instruction;
use crate::source::Place;

#[derive(Default)]
struct Tally<'a> {
    /// Whether an instruction that is known to be of this line has run, if there is one.
    has_run: Option<bool>,
    /// For each form of instruction, how many the line has and the sum of their counts.
    forms: HashMap<&'a str, (usize, u64)>,
    greatest: u64,
    /// The sum of the counts with which the functions that it calls, and that are inlined, begin.
    calls: u64,
}

impl Tally<'_> {
    fn count(&self, is_debug: bool) -> Option<u64> {
        // The optimiser lifts arithmetic out of a loop, but seldom its loads and stores.
        let is_access = |form: &str| {
            ["ld.", "st.", "atom.", "red."]
                .iter()
                .any(|start| form.starts_with(start))
        };
        let forms = self.forms.iter();
        let marker = forms.max_by_key(|&(form, &(copies, sum))| {
            (!is_debug && is_access(form), usize::MAX - copies, sum)
        });
        let count = marker.map_or(self.calls, |(_, &(_, sum))| sum.max(self.greatest));
        self.has_run
            .map(|has_run| if has_run { count.max(1) } else { 0 })
    }
}

/// Adds to the count of each line, which is how many times a thread came to it.
pub fn add(function: &[Instruction], is_debug: bool, lines: &mut BTreeMap<Place, u64>) {
    let evidence = if is_debug {
        function
            .iter()
            .map(|instruction| Some(instruction.reached))
            .collect()
    } else {
        evidence::of_optimised(function)
    };
    let mut tallies: HashMap<Place, Tally> = HashMap::new();
    let mut calls = HashSet::new();
    let mut forms_in_this_copy = HashSet::new();
    for (index, (instruction, count)) in function.iter().zip(evidence).enumerate() {
        let Some(count) = count else { continue };
        if index > 0 && function[index - 1].places != instruction.places {
            forms_in_this_copy.clear();
        }
        // A bare jump is often only the end of a block, with the line of whatever stands above it.
        let is_a_jump = instruction.is(&["bra"]) && instruction.predicate.is_none();
        for (depth, &place) in instruction.places.iter().enumerate() {
            let tally = tallies.entry(place).or_default();
            if instruction.is_located && (is_debug || !is_a_jump) {
                *tally.has_run.get_or_insert_default() |= count > 0;
            }
            if depth > 0 || instruction.is_in_a_library {
                tally.calls += if calls.insert(&instruction.places[depth..]) {
                    count
                } else {
                    0
                };
            } else if !is_a_jump && (!is_debug || forms_in_this_copy.insert(&instruction.form)) {
                let (copies, sum) = tally.forms.entry(&instruction.form).or_default();
                (*copies, *sum) = (*copies + 1, *sum + count);
                tally.greatest = tally.greatest.max(count);
            } else if is_debug && instruction.is_located {
                tally.calls = tally.calls.max(count);
            }
        }
    }
    for (place, tally) in tallies {
        if let Some(count) = tally.count(is_debug) {
            *lines.entry(place).or_default() += count;
        }
    }
}
