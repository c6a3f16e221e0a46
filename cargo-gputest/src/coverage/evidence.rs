//! What optimised instructions prove about their source lines.
//!
//! The compiler turns a short `if` into straight code: it runs the body for every thread, and then a
//! `selp` keeps or drops the result. It also joins nested conditions into one, and lifts work out of
//! loops. So an instruction that only gives a result proves its line for no more threads than used that
//! result. That is worked out from the last instruction to the first.

use crate::instruction::Instruction;

/// For each instruction of an optimised function, the threads for which it proves that its line ran.
/// It is `None` for those that the compiler adds and places as it likes.
pub fn of_optimised(function: &[Instruction]) -> Vec<Option<u64>> {
    let mut used: Vec<u64> = function
        .iter()
        .map(|instruction| instruction.reached)
        .collect();
    // For a predicate, the threads that went the rarer way of a decision that it has a part in.
    let mut swayed = vec![0; function.len()];
    for (index, instruction) in function.iter().enumerate().rev() {
        let through = |&reader: &usize| match &function[reader] {
            decision if decision.decides() => decision.rarer_way(),
            _ => swayed[reader],
        };
        swayed[index] = instruction.readers.iter().map(through).max().unwrap_or(0);
        if instruction.is_pure() && !instruction.readers.is_empty() {
            let by = |&reader: &usize| match &function[reader] {
                // If the whole went both ways, some thread needed its later part.
                joint if joins_conditions(joint) && is_a_later_part(function, index, reader) => {
                    swayed[reader]
                }
                choice if choice.is(&["selp"]) => chosen(instruction, choice).min(used[reader]),
                _ => used[reader],
            };
            used[index] = used[index].min(instruction.readers.iter().map(by).sum());
        }
    }
    let mut evidence: Vec<_> = used.into_iter().map(Some).collect();
    for (index, instruction) in function.iter().enumerate() {
        if joins_conditions(instruction) {
            instruction
                .readers
                .iter()
                .for_each(|&reader| evidence[reader] = None);
        }
        if instruction.has("param") {
            evidence[index] = Some(instruction.reached);
        } else if instruction.is(&["mov", "cvta", "selp"]) || instruction.ty() == "pred" {
            evidence[index] = None;
        }
    }
    evidence
}

fn joins_conditions(instruction: &Instruction) -> bool {
    instruction.is(&["and", "or"]) && instruction.ty() == "pred"
}

/// Whether another part of a joint condition comes from an earlier line.
fn is_a_later_part(function: &[Instruction], part: usize, joint: usize) -> bool {
    let mut parts = function[..joint]
        .iter()
        .filter(|other| other.readers.contains(&joint));
    parts.any(|other| {
        other.places.first() < function[part].places.first() || joins_conditions(other)
    })
}

/// The threads for which a `selp` needed an instruction's result.
fn chosen(instruction: &Instruction, choice: &Instruction) -> u64 {
    let threads = [choice.held, choice.reached - choice.held, choice.reached];
    let sources = choice.sources().iter().zip(threads);
    sources
        .filter(|(source, _)| instruction.feeds(source))
        .map(|(_, threads)| threads)
        .sum()
}
