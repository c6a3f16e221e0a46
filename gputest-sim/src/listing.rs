//! A program's instructions as text, each with the source that it came from, for tools to read.

use std::ops::Range;

use crate::decode::LineTracker;
use crate::error::Result;
use crate::finding::Location;
use crate::ir::SourceLine;
use crate::program::Program;
use crate::syntax::Statement;

/// One instruction of a [`Program`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed<'a> {
    /// Its line in the PTX.
    pub line: u32,
    /// Its bytes in the PTX, from its guard to its semicolon.
    pub span: Range<usize>,
    /// Its guard as written, with the space after it, or nothing.
    pub guard: &'a str,
    /// The predicate of that, without any `!`.
    pub predicate: Option<&'a str>,
    /// The opcode with its modifiers.
    pub form: &'a str,
    /// The text between that and the semicolon.
    pub operands: &'a str,
    /// The labels just before it.
    pub labels: Vec<&'a str>,
    /// Whether a `.loc` stands between it and the instruction before it.
    pub has_own_location: bool,
    /// Its source line, and then each that was inlined into. There are none if the PTX does not say.
    pub frames: Vec<Location>,
}

impl Program {
    /// Whether it was compiled with `-G`.
    #[must_use]
    pub fn is_debug(&self) -> bool {
        self.module.is_debug
    }

    /// The source files that its line information names.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.module.files.values().map(|file| &**file)
    }

    /// The instructions of each function.
    pub fn listing(&self) -> Result<Vec<Vec<Listed<'_>>>> {
        let text = self.text();
        let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        let mut functions = Vec::new();
        for function in &self.module.functions {
            let mut listed = Vec::new();
            let mut tracker = LineTracker::new(&self.module);
            let (mut lines, mut current) = (Vec::new(), None);
            let (mut labels, mut has_own_location) = (Vec::new(), false);
            for (line, statement) in self.module.body(function)? {
                match statement {
                    Statement::Label(label) => labels.push(label),
                    Statement::Locate(position, inlined_at) => {
                        current = tracker.locate(&mut lines, position, inlined_at);
                        has_own_location = true;
                    }
                    Statement::Instruction { guard, form, .. } => {
                        let predicate = guard.map(|guard| guard.predicate);
                        let at_sign = predicate.and_then(|name| text[..offset(name)].rfind('@'));
                        let start = at_sign.unwrap_or(offset(form));
                        let rest = &text[offset(form) + form.len()..];
                        let operands = rest.split(';').next().unwrap_or(rest);
                        listed.push(Listed {
                            line,
                            span: start..offset(rest) + operands.len() + 1,
                            guard: &text[start..offset(form)],
                            predicate,
                            form,
                            operands: operands.trim(),
                            labels: std::mem::take(&mut labels),
                            has_own_location: std::mem::take(&mut has_own_location),
                            frames: frames(&lines, current),
                        });
                    }
                    _ => {}
                }
            }
            functions.push(listed);
        }
        Ok(functions)
    }
}

fn frames(lines: &[SourceLine], innermost: Option<usize>) -> Vec<Location> {
    let chain = std::iter::successors(innermost, |&index| lines[index].inlined_at);
    chain
        .filter_map(|index| lines[index].location.clone())
        .collect()
}
