//! The tool, run on tests that this program holds. The program stands in for Cargo too, so that
//! nothing is built.

mod coverage;
mod doctor;
mod launchers;
mod mutants;
mod refusals;

use std::process::Command;

use tempfile::TempDir;

/// A run of the tool, which has a target folder of its own.
struct Outcome {
    code: Option<i32>,
    report: String,
    errors: String,
    target: TempDir,
}

fn tool(arguments: &str, variables: &[(&str, &str)]) -> Outcome {
    let target = tempfile::Builder::new()
        .prefix("my tärget ")
        .tempdir()
        .unwrap();
    // gputest takes the folder that holds this file, and the test program, for Cargo's.
    std::fs::write(target.path().join(".rustc_info.json"), "").unwrap();
    let program = target.path().join("tests");
    let copied = Command::new("cp")
        .arg(std::env::current_exe().unwrap())
        .arg(&program)
        .status();
    assert!(copied.unwrap().success());
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-gputest"));
    command.arg("gputest").args(arguments.split(' '));
    command
        .env("CARGO", program)
        .env_remove("GPUTEST_DEBUG")
        .envs(variables.iter().copied());
    let output = command.output().unwrap();
    let [report, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome {
        code: output.status.code(),
        report,
        errors,
        target,
    }
}

impl Outcome {
    fn file(&self, name: &str) -> String {
        let path = self.target.path().join("gputest").join(name);
        std::fs::read_to_string(path).unwrap_or_else(|_| panic!("{}{}", self.report, self.errors))
    }

    #[track_caller]
    fn assert(&self, code: i32, phrases: &[&str]) {
        let text = format!("{}{}", self.report, self.errors);
        assert_eq!(self.code, Some(code), "{text}");
        for phrase in phrases {
            assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
        }
    }
}
