//! A recorded module: its instructions, who reads each one's result, and how often each ran.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use gputest_sim::{Count, Listed, Program};

use crate::instruction::{Instruction, names, split_operands};
use crate::source::{Place, Sources};
use crate::test_run::TestRun;

pub struct Module {
    pub ptx: String,
    /// Whether it was compiled with `-G`.
    pub is_debug: bool,
    pub functions: Vec<Vec<Instruction>>,
}

impl Module {
    /// `recorded` is the PTX, and then a name, a path and a text for each of the user's files.
    pub fn new(recorded: &[String], run: &TestRun, sources: &mut Sources) -> Result<Self> {
        let (ptx, files) = recorded
            .split_first()
            .context("a recorded module is empty")?;
        let mut numbers = HashMap::new();
        for [name, path, text] in files.as_chunks().0 {
            // Host code has given several texts this name.
            if !text.is_empty() {
                numbers.insert(name.as_str(), sources.add(Path::new(path), text, run)?);
            }
        }
        let program = Program::parse(ptx)?;
        let listing = program.listing()?;
        Ok(Self {
            ptx: ptx.to_owned(),
            is_debug: program.is_debug(),
            functions: listing
                .iter()
                .map(|listed| function(listed, &numbers))
                .collect(),
        })
    }

    pub fn add(&mut self, counts: &[Count]) {
        for Count {
            lines,
            reached,
            held,
        } in counts
        {
            for function in &mut self.functions {
                let first =
                    function.partition_point(|instruction| instruction.line < *lines.start());
                for instruction in function[first..]
                    .iter_mut()
                    .take_while(|next| lines.contains(&next.line))
                {
                    instruction.reached += reached;
                    instruction.held += held;
                }
            }
        }
    }
}

fn function(listing: &[Listed], files: &HashMap<&str, usize>) -> Vec<Instruction> {
    let jumps = listing
        .iter()
        .filter(|listed| listed.form.starts_with("bra"));
    let targets: HashSet<_> = jumps.map(|jump| jump.operands).collect();
    let mut is_located = false;
    let mut instructions = Vec::new();
    for listed in listing {
        let is_a_target = listed.labels.iter().any(|label| targets.contains(label));
        is_located = listed.has_own_location || is_located && !is_a_target;
        let place = |frame: &gputest_sim::finding::Location| {
            let file = *files.get(&*frame.file)?;
            Some(Place {
                file,
                line: frame.line,
            })
        };
        instructions.push(Instruction {
            line: listed.line,
            span: listed.span.clone(),
            guard: listed.guard.to_owned(),
            predicate: listed.predicate.map(str::to_owned),
            form: listed.form.to_owned(),
            operands: split_operands(listed.operands),
            labels: listed
                .labels
                .iter()
                .map(|&label| label.to_owned())
                .collect(),
            places: listed.frames.iter().filter_map(place).collect(),
            is_in_a_library: listed.frames.first().and_then(place).is_none(),
            is_located,
            readers: Vec::new(),
            reached: 0,
            held: 0,
        });
    }
    find_readers(&mut instructions);
    instructions
}

/// A register that is written in several places is taken to be read from each.
fn find_readers(instructions: &mut [Instruction]) {
    let mut readers: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, instruction) in instructions.iter().enumerate() {
        for name in instruction
            .sources()
            .iter()
            .chain(&instruction.predicate)
            .flat_map(|source| names(source))
        {
            readers.entry(name.to_owned()).or_default().push(index);
        }
    }
    for instruction in instructions {
        let results = names(instruction.result().unwrap_or_default());
        instruction.readers = results
            .filter_map(|name| readers.get(name))
            .flatten()
            .copied()
            .collect();
    }
}
