//! The decisions on each source line, and how many threads went each way.

use std::collections::{BTreeMap, HashMap};

use crate::instruction::Instruction;
use crate::source::{Place, Sources};

/// Each of these words is one decision. A line without any has only the compiler's, as in `expf`.
const DECISIONS: [&str; 6] = ["if", "for", "while", "?", "&&", "||"];

/// A line, and the number of a decision on it.
pub type Decision = (Place, usize);

/// Adds the threads that went each way.
///
/// Under `-G`, a line's decisions come in its own order, once for each inlined copy. The optimiser joins
/// them and adds others, so there they all count as one.
pub fn add(
    function: &[Instruction],
    is_debug: bool,
    sources: &Sources,
    branches: &mut BTreeMap<Decision, [u64; 2]>,
) {
    let mut by_line: HashMap<Place, Vec<&Instruction>> = HashMap::new();
    for decision in function
        .iter()
        .filter(|instruction| instruction.decides() && !instruction.is_in_a_library)
    {
        by_line
            .entry(decision.places[0])
            .or_default()
            .push(decision);
    }
    for (place, mut decisions) in by_line {
        let written = sources
            .tokens(place)
            .iter()
            .filter(|token| DECISIONS.contains(&token.as_str()))
            .count();
        if written == 0 {
            continue;
        }
        // A `selp` beside a jump is mostly a conversion, or the optimiser's.
        if decisions
            .iter()
            .any(|decision| decision.predicate.is_some())
            && !sources.has_any(place, &["?"])
        {
            decisions.retain(|decision| decision.predicate.is_some());
        }
        let apart = if is_debug && decisions.len().is_multiple_of(written) {
            written
        } else {
            1
        };
        for (index, decision) in decisions.iter().enumerate() {
            let ways = branches.entry((place, index % apart)).or_default();
            ways[0] += decision.held;
            ways[1] += decision.reached - decision.held;
        }
    }
}
