//! How often each operation of a launch ran.

use crate::ir::Executable;
use crate::mask::LaneMask;
use crate::probe::Count;

/// For each operation, the threads that reached it and those for which its predicate held.
pub(crate) struct OperationCounts(Vec<[u64; 2]>);

impl OperationCounts {
    pub fn new(executable: &Executable) -> Self {
        Self(vec![[0; 2]; executable.ops.len()])
    }

    pub fn add(&mut self, pc: usize, reached: LaneMask, held: LaneMask) {
        self.0[pc][0] += reached.len() as u64;
        self.0[pc][1] += held.len() as u64;
    }

    pub fn take_back(&mut self, pc: usize, lanes: LaneMask) {
        self.0[pc] = self.0[pc].map(|count| count - lanes.len() as u64);
    }

    /// The same by lines of PTX, with equal neighbours joined and without the lines that never ran.
    pub fn by_line(&self, executable: &Executable) -> Vec<Count> {
        let mut counts = Vec::new();
        for function in &executable.functions {
            let of_operation = |pc: usize| {
                let (line, [reached, held]) = (executable.provenance[pc].ptx_line, self.0[pc]);
                Count {
                    lines: line..=line,
                    reached,
                    held,
                }
            };
            let mut own: Vec<_> = function.ops.clone().map(of_operation).collect();
            // An instruction may be several operations, of which only one has the predicate.
            own.dedup_by(|next, first| {
                if next.lines == first.lines && next.reached == first.reached {
                    first.held = first.held.min(next.held);
                }
                next.lines == first.lines
            });
            own.dedup_by(|next, first| {
                let is_alike = (next.reached, next.held) == (first.reached, first.held);
                if is_alike {
                    first.lines = *first.lines.start()..=*next.lines.end();
                }
                is_alike
            });
            counts.extend(own.into_iter().filter(|count| count.reached > 0));
        }
        counts
    }
}
