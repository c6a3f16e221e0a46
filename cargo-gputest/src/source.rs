//! The user's source files, and which of their lines count.

use std::fs;
use std::ops::{Index, RangeInclusive};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::options::Omission;
use crate::test_run::TestRun;
use crate::tokens;

const NO_COVERAGE: &str = "gputest: no coverage";
const NO_MUTANTS: &str = "gputest: no mutants";
const ENDINGS: [&str; 4] = ["cu", "cuh", "h", "hpp"];

/// A line of one of the [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: usize,
    /// Counted from 1.
    pub line: u32,
}

#[derive(Default)]
pub struct Sources(Vec<SourceFile>);

pub struct SourceFile {
    pub path: PathBuf,
    text: String,
    tokens: Vec<Vec<String>>,
    /// The lines that count for nothing, and those that only have no mutants.
    omitted: Vec<RangeInclusive<u32>>,
    spared: Vec<RangeInclusive<u32>>,
}

impl Index<usize> for Sources {
    type Output = SourceFile;

    fn index(&self, file: usize) -> &SourceFile {
        &self.0[file]
    }
}

impl Sources {
    /// The number of the file that was compiled under `path`. One that was given as text is looked for
    /// in its package, and is otherwise written out, so that a report has a file to name.
    pub fn add(&mut self, path: &Path, text: &str, run: &TestRun) -> Result<usize> {
        let path = match path.canonicalize() {
            Ok(path) => path,
            Err(_) if let Some(known) = self.0.iter().position(|file| file.text == text) => {
                return Ok(known);
            }
            Err(_) => match file_that_holds(text, run.package_root()) {
                Some(path) => path.canonicalize()?,
                None => write_inline(path, text, &run.output_folder.join("sources"))?,
            },
        };
        let known = self.0.iter().position(|file| file.path == path);
        Ok(known.unwrap_or_else(|| {
            self.0.push(SourceFile::new(path, text));
            self.0.len() - 1
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The numbers of the files, in the order of their paths.
    pub fn in_order(&self) -> Vec<usize> {
        let mut files: Vec<_> = (0..self.0.len()).collect();
        files.sort_by_key(|&file| &self.0[file].path);
        files
    }

    pub fn omit(&mut self, omissions: &[Omission]) -> Result<()> {
        for omission in omissions {
            let named: Vec<_> = self
                .0
                .iter_mut()
                .filter(|file| omission.names(&file.path))
                .collect();
            ensure!(
                !named.is_empty(),
                "`--omit {}` names no file that the tests compile",
                omission.text
            );
            for file in named {
                file.omitted.push(omission.lines.clone());
            }
        }
        Ok(())
    }

    pub fn counts(&self, Place { file, line }: Place) -> bool {
        !self.0[file]
            .omitted
            .iter()
            .any(|lines| lines.contains(&line))
    }

    pub fn may_mutate(&self, place: Place) -> bool {
        self.counts(place)
            && !self.0[place.file]
                .spared
                .iter()
                .any(|lines| lines.contains(&place.line))
    }

    pub fn tokens(&self, Place { file, line }: Place) -> &[String] {
        self.0[file]
            .tokens
            .get(line as usize - 1)
            .map_or(&[], Vec::as_slice)
    }

    pub fn has_any(&self, place: Place, wanted: &[&str]) -> bool {
        self.tokens(place)
            .iter()
            .any(|token| wanted.contains(&token.as_str()))
    }

    /// A line as a report quotes it.
    pub fn quote(&self, Place { file, line }: Place) -> String {
        let text = self.0[file]
            .text
            .lines()
            .nth(line as usize - 1)
            .unwrap_or_default();
        format!("{:.200}", text.trim().replace(char::is_control, " "))
    }
}

fn file_that_holds(text: &str, root: &Path) -> Option<PathBuf> {
    let is_searched = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !matches!(entry.file_name().to_str(), Some("target" | ".git"))
    };
    let entries = WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_searched);
    let mut paths = entries.flatten().map(walkdir::DirEntry::into_path);
    paths.find(|path| {
        path.extension()
            .is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
            && fs::read_to_string(path).is_ok_and(|own| {
                own.trim_start_matches('\u{feff}')
                    .lines()
                    .eq(text.trim_start_matches('\u{feff}').lines())
            })
    })
}

fn write_inline(name: &Path, text: &str, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(name.file_name().unwrap_or_default());
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// A path from the working folder, if it lies in that.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir()
        .and_then(fs::canonicalize)
        .unwrap_or_default();
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}

impl SourceFile {
    fn new(path: PathBuf, text: &str) -> Self {
        let mut file = Self {
            path,
            text: text.to_owned(),
            tokens: tokens::by_line(text),
            omitted: Vec::new(),
            spared: Vec::new(),
        };
        file.omitted = file.marked(NO_COVERAGE);
        file.spared = file.marked(NO_MUTANTS);
        file
    }

    /// A mark after code is for that line. One on a line of comment is for the next statement or
    /// function.
    fn marked(&self, mark: &str) -> Vec<RangeInclusive<u32>> {
        let lines = (1..).zip(self.text.lines().zip(&self.tokens));
        let marked = lines.filter(|(_, (text, _))| text.contains(mark));
        marked
            .map(|(line, (_, code))| {
                line..=if code.is_empty() {
                    self.item_from(line).0
                } else {
                    line
                }
            })
            .collect()
    }

    /// The last line of the statement or the function that starts on a line, and whether it ends in a
    /// brace.
    fn item_from(&self, first: u32) -> (u32, bool) {
        let lines = (1..).zip(&self.tokens).skip(first as usize - 1);
        let mut tokens = lines
            .flat_map(|(line, tokens)| tokens.iter().map(move |token| (line, token)))
            .peekable();
        let mut depth = 0;
        while let Some((line, token)) = tokens.next() {
            match token.as_str() {
                "(" | "{" => depth += 1,
                ")" | "}" => depth -= 1,
                _ => {}
            }
            let goes_on = tokens.peek().is_some_and(|(_, next)| *next == "else");
            if depth <= 0 && (token == "}" || token == ";") && !goes_on {
                return (line, token == "}");
            }
        }
        (u32::MAX, false)
    }

    /// The lines of each kernel that the file defines, outside macros and the preprocessor's conditions.
    /// A header's guard is no such condition.
    pub fn kernels(&self) -> impl Iterator<Item = RangeInclusive<u32>> {
        let mut is_in_a_macro = false;
        let mut conditions = Vec::new();
        let lines = (1..).zip(self.text.lines().zip(&self.tokens));
        lines.filter_map(move |(line, (text, tokens))| {
            match Vec::from_iter(tokens.iter().take(2).map(String::as_str))[..] {
                ["#", word @ ("if" | "ifdef" | "ifndef")] => conditions.push(word),
                ["#", "endif"] => drop(conditions.pop()),
                _ => {}
            }
            let is_certain = matches!(conditions[..], [] | ["ifndef"]);
            let is_plain = is_certain && !is_in_a_macro && !text.trim_start().starts_with('#');
            is_in_a_macro = text.ends_with('\\');
            let is_kernel = is_plain && tokens.iter().any(|token| token == "__global__");
            let (last, has_a_body) = is_kernel.then(|| self.item_from(line))?;
            has_a_body.then_some(line..=last)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_covers_its_line_or_the_item_after_it() {
        let text = "a; // gputest: no mutants\n// gputest: no mutants\nvoid f(S s = {}) {\n{ x; }\n}\n\
                    // gputest: no coverage\nfor (;;) if (a) {}\n  else b;\nc;";
        let file = SourceFile::new(PathBuf::new(), text);
        assert_eq!(file.spared, [1..=1, 2..=5]);
        assert_eq!(file.omitted.first(), Some(&(6..=8)));
    }

    #[test]
    fn only_definitions_are_kernels() {
        let text = "__global__ void a();\r\n#define K \\\r\n __global__ void b() {}\r\n// __global__ {}\r\n__global__\r\nvoid c() {\r\n}\n#if 0\n__global__ void d() {}\n#endif";
        assert!(SourceFile::new(PathBuf::new(), text).kernels().eq([5..=7]));
    }
}
