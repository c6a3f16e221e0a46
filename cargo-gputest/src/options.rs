//! The command line.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use glob::Pattern;
use pico_args::Arguments;

pub const USAGE: &str = "\
Usage: cargo gputest COMMAND [OPTIONS] [ARGUMENTS OF CARGO TEST]

Commands:
  coverage  Show the lines and branches of kernels that no test runs, and write an lcov file
  mutants   Show the small changes to kernels that no test notices, and fail if there are any
  doctor    Show the device and the compilers that a test would use, and what is missing

Options:
  --fail-under PERCENT         Fail if fewer of the lines run, or if fewer of the mutants die
  --omit FILE[:LINE[-LINE]]    Leave out a file or some of its lines; FILE may have a `*`
  --nextest                    Run the tests with `cargo nextest run`
";

pub enum Request {
    Help,
    Version,
    Doctor,
    Coverage { tests: Tests, fail_under: f64 },
    Mutants { tests: Tests, fail_under: f64 },
}

/// Which tests to run, and which of their sources count.
pub struct Tests {
    pub uses_nextest: bool,
    pub arguments: Vec<OsString>,
    pub omissions: Vec<Omission>,
}

/// One `--omit`.
pub struct Omission {
    pub text: String,
    file: Pattern,
    pub lines: RangeInclusive<u32>,
}

impl Request {
    pub fn parse(mut words: Vec<OsString>) -> Result<Self> {
        // Cargo passes the name of its subcommand first.
        if words.first().is_some_and(|word| word == "gputest") {
            words.remove(0);
        }
        let for_the_runner = words.split_off(
            words
                .iter()
                .position(|word| word == "--")
                .unwrap_or(words.len()),
        );
        let mut words = Arguments::from_vec(words);
        if words.contains(["-h", "--help"]) {
            return Ok(Self::Help);
        } else if words.contains(["-V", "--version"]) {
            return Ok(Self::Version);
        }
        let command = words.subcommand()?;
        let fail_under = words.opt_value_from_fn("--fail-under", percentage)?;
        let tests = Tests {
            uses_nextest: words.contains("--nextest"),
            omissions: words.values_from_fn("--omit", Omission::parse)?,
            arguments: [words.finish(), for_the_runner].concat(),
        };
        Ok(match command.as_deref() {
            Some("coverage") => Self::Coverage {
                tests,
                fail_under: fail_under.unwrap_or(0.0),
            },
            Some("mutants") => Self::Mutants {
                tests,
                fail_under: fail_under.unwrap_or(100.0),
            },
            Some("doctor") if tests.arguments.is_empty() => Self::Doctor,
            Some("doctor") => bail!("`doctor` takes no arguments"),
            Some(other) => bail!("there is no command `{other}`\n\n{USAGE}"),
            None => bail!("name a command first\n\n{USAGE}"),
        })
    }
}

fn percentage(text: &str) -> Result<f64> {
    let value = text.trim_end_matches('%').parse().ok();
    value
        .filter(|value| (0.0..=100.0).contains(value))
        .context("it must be a number from 0 to 100")
}

impl Omission {
    fn parse(text: &str) -> Result<Self> {
        let with_lines = text.rsplit_once(':').and_then(|(file, lines)| {
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            Some((file, first.parse().ok()?..=last.parse().ok()?))
        });
        let (file, lines) = with_lines.unwrap_or((text, 1..=u32::MAX));
        ensure!(!lines.is_empty(), "its lines are reversed");
        // Only a star is special, so that brackets in a folder's name stay text.
        let parts: Vec<_> = file
            .trim_start_matches("./")
            .split('*')
            .map(Pattern::escape)
            .collect();
        let mut pattern = parts.join("*");
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        Ok(Self {
            text: text.to_owned(),
            file: Pattern::new(&pattern)?,
            lines,
        })
    }

    /// Whether it matches the end of a path, or of a folder that holds the path.
    pub fn names(&self, path: &Path) -> bool {
        path.ancestors().any(|start| {
            let mut ends = std::iter::successors(Some(start), |end| {
                let mut rest = end.components();
                rest.next().map(|_| rest.as_path())
            });
            ends.any(|end| self.file.matches_path(end) || self.file.matches_path(&end.join("")))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_omission_names_the_end_of_a_path_or_a_folder() {
        let names = |text| {
            Omission::parse(text)
                .unwrap()
                .names(Path::new("/my [é] ops/kernels/a.cu"))
        };
        for text in [
            "a.cu",
            "./kernels/a.cu:3",
            "*.cu:3-9",
            "kernels",
            "kernels/",
            "my [é] ops/**",
            "/my [é] ops/kernels/a.cu",
        ] {
            assert!(names(text), "{text}");
        }
        for text in ["b.cu", "els/a.cu", "*.cuh", "/kernels"] {
            assert!(!names(text), "{text}");
        }
    }

    #[test]
    fn what_is_not_ours_goes_to_cargo_in_order() {
        let words = "gputest mutants -p ops --omit=a.cu:3 scan --fail-under 95 -- --nextest --omit";
        let request = Request::parse(words.split(' ').map(OsString::from).collect());
        let Ok(Request::Mutants { tests, fail_under }) = request else {
            panic!("it is a request for mutants");
        };
        assert_eq!(
            tests.arguments,
            ["-p", "ops", "scan", "--", "--nextest", "--omit"]
        );
        assert_eq!(
            (
                fail_under,
                tests.uses_nextest,
                tests.omissions[0].lines.clone()
            ),
            (95.0, false, 3..=3)
        );
    }
}
