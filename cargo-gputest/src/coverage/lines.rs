//! From the counts of a function's instructions to those of its source lines.
//!
//! A line may stand in a function many times, inlined or unrolled, and each time as several
//! instructions. The kind of instruction of which it has the fewest is taken to stand once in each copy,
//! so the line's count is the sum over that kind.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::evidence;
use crate::instruction::Instruction;
use crate::source::Place;

#[derive(Default)]
struct Tally<'a> {
    /// Whether an instruction that is known to be of this line has run, if there is one.
    has_run: Option<bool>,
    forms: HashMap<&'a str, FormTally>,
    /// The sum of the counts with which the functions that it calls, and that are inlined, begin.
    calls: u64,
}

/// A line's instructions of one form, and their counts.
#[derive(Default)]
struct FormTally {
    instructions: usize,
    sum: u64,
    greatest: u64,
}

impl Tally<'_> {
    fn count(&self) -> Option<u64> {
        // What the optimiser has lifted out of a loop is not among the line's most frequent instructions.
        let marker = self
            .forms
            .iter()
            .max_by_key(|(_, form)| (form.greatest, Reverse(form.instructions), Reverse(form.sum)));
        let count = match marker {
            Some((name, form)) if name.starts_with("ld.param") => form.greatest,
            Some((_, form)) => form.sum,
            None => self.calls,
        };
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
                let form = tally.forms.entry(&instruction.form).or_default();
                form.instructions += 1;
                form.sum += count;
                form.greatest = form.greatest.max(count);
            } else if is_debug && instruction.is_located {
                tally.calls = tally.calls.max(count);
            }
        }
    }
    for (place, tally) in tallies {
        if let Some(count) = tally.count() {
            *lines.entry(place).or_default() += count;
        }
    }
}
