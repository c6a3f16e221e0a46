//! `cargo gputest`: how good a project's tests of its kernels are, and whether a machine can run them.
//!
//! Both `coverage` and `mutants` start from one run of the tests, whose launches are recorded. The
//! project's `docs/architecture.md` has the map of the modules.

mod coverage;
mod doctor;
mod instruction;
mod module;
mod mutants;
mod options;
mod recording;
mod source;
mod test_run;
mod tokens;

use std::process::ExitCode;

use anyhow::Result;

use self::options::{Request, USAGE};
use self::recording::Recording;

/// The tests or the arguments are at fault, so there is no verdict.
const NO_VERDICT: u8 = 2;

/// Gives whether the verdict is good.
fn run() -> Result<bool> {
    match Request::parse(std::env::args_os().skip(1).collect())? {
        Request::Help => print!("{USAGE}"),
        Request::Version => println!("cargo-gputest {}", env!("CARGO_PKG_VERSION")),
        Request::Doctor => return doctor::run(),
        Request::Coverage { tests, fail_under } => {
            return coverage::run(&Recording::of(&tests)?, fail_under);
        }
        Request::Mutants { tests, fail_under } => {
            return mutants::run(&Recording::of(&tests)?, fail_under);
        }
    }
    Ok(true)
}

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(NO_VERDICT)
        }
    }
}
