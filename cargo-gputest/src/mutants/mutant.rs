//! Gathers changes to instructions into mutants, each of which is one change to the source.
//!
//! One operator of the source stands in many instructions: in each instance of a template, each inlined
//! call and each unrolled iteration. A mutant changes them all. The PTX does not say which of a line's
//! operators an instruction is, so the instructions take the operators in turn.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::change::Change;
use super::{relevance, rewrite};
use crate::instruction::Instruction;
use crate::module::Module;
use crate::recording::Recording;
use crate::source::{Place, Sources};

pub struct Mutant<'a> {
    pub place: Place,
    pub description: String,
    /// By the hash of their module.
    pub edits: BTreeMap<&'a str, Vec<Edit>>,
}

pub struct Edit {
    /// The instruction's line and bytes in the PTX.
    pub line: u32,
    span: Range<usize>,
    text: String,
}

/// A line, a change, and the number of the operator on the line.
type Key = (Place, Change, usize);

/// In the order of their files and lines.
pub fn all(
    Recording {
        modules, sources, ..
    }: &Recording,
) -> Vec<Mutant<'_>> {
    let mut gathered: BTreeMap<Key, BTreeMap<&str, Vec<Edit>>> = BTreeMap::new();
    for (hash, module) in modules {
        for function in &module.functions {
            for (key, edit) in edits_in(function, sources) {
                gathered
                    .entry(key)
                    .or_default()
                    .entry(hash)
                    .or_default()
                    .push(edit);
            }
        }
    }
    let mutant = |((place, change, index), edits): (Key, _)| Mutant {
        place,
        description: change.describe(
            &change.tokens_in(sources.tokens(place)).unwrap_or_default(),
            index,
        ),
        edits,
    };
    let mut mutants: Vec<_> = gathered.into_iter().map(mutant).collect();
    mutants.sort_by_key(|mutant| (&sources[mutant.place.file].path, mutant.place.line));
    mutants
}

fn edits_in(function: &[Instruction], sources: &Sources) -> Vec<(Key, Edit)> {
    let mut edits = Vec::new();
    let mut seen: HashMap<(&[Place], Change), usize> = HashMap::new();
    for (index, instruction) in function.iter().enumerate() {
        let Some(&place) = instruction
            .places
            .first()
            .filter(|&&place| sources.may_mutate(place))
        else {
            continue;
        };
        let line = sources.tokens(place);
        for (change, text) in rewrite::of(function, index, line) {
            let operators = change.tokens_in(line).map_or(1, |tokens| tokens.len());
            if operators > 0 && relevance::is_relevant(&change, function, index, line) {
                let earlier = seen
                    .entry((&instruction.places, change.clone()))
                    .or_default();
                let edit = Edit {
                    line: instruction.line,
                    span: instruction.span.clone(),
                    text,
                };
                edits.push(((place, change, *earlier % operators), edit));
                *earlier += 1;
            }
        }
    }
    edits
}

/// The module's PTX with the edits made.
pub fn apply(module: &Module, edits: &[Edit]) -> String {
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|edit| edit.span.start);
    edits.dedup_by_key(|edit| edit.span.start);
    let mut ptx = String::new();
    let mut copied = 0;
    for Edit { span, text, .. } in edits {
        let line_ends = module.ptx[span.clone()].matches('\n').count();
        ptx.extend([
            &module.ptx[copied..span.start],
            text,
            &"\n".repeat(line_ends),
        ]);
        copied = span.end;
    }
    ptx + &module.ptx[copied..]
}
