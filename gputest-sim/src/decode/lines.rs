//! Turns a function's `.loc` directives into source lines, each linked to its inlined caller.

use foldhash::HashMap;

use crate::finding::Location;
use crate::ir::SourceLine;
use crate::syntax::{PtxModule, SourcePosition};

/// The line number of code that belongs to no one line.
const NO_LINE: u32 = 0;

pub(crate) struct LineTracker<'s> {
    module: &'s PtxModule,
    /// The latest line at each position, which a later `inlined_at` refers to.
    latest: HashMap<SourcePosition, usize>,
}

impl<'s> LineTracker<'s> {
    pub fn new(module: &'s PtxModule) -> Self {
        Self {
            module,
            latest: HashMap::default(),
        }
    }

    /// Adds the line of a `.loc` to `lines`, and returns its index. The result is `None` if the
    /// directive says nothing, and then the line before it is the best guess.
    pub fn locate(
        &mut self,
        lines: &mut Vec<SourceLine>,
        position: SourcePosition,
        inlined_at: Option<SourcePosition>,
    ) -> Option<usize> {
        let caller = inlined_at.map(|call| match self.latest.get(&call) {
            Some(&line) => line,
            None => self.add(lines, call, None),
        });
        (position.line != NO_LINE || caller.is_some()).then(|| self.add(lines, position, caller))
    }

    #[inline(never)]
    fn add(
        &mut self,
        lines: &mut Vec<SourceLine>,
        position: SourcePosition,
        inlined_at: Option<usize>,
    ) -> usize {
        let location = match self.module.files.get(&position.file) {
            Some(file) if position.line != NO_LINE => Some(Location {
                file: file.clone(),
                line: position.line,
            }),
            _ => None,
        };
        self.latest.insert(position, lines.len());
        lines.push(SourceLine {
            location,
            inlined_at,
        });
        lines.len() - 1
    }
}
