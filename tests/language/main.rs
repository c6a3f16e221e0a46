//! Every form of declaring a test, with the names of its cases.
#![deny(warnings, clippy::pedantic)]

mod attributes;
mod axes;
mod known_issues;
mod lists;
mod options;
mod policy;
mod suites;
mod targets;

use std::process::Command;

/// The name of the running case, from `test` on.
fn case() -> String {
    let thread = std::thread::current();
    thread
        .name()
        .unwrap()
        .split_once("::")
        .unwrap()
        .1
        .to_owned()
}

/// Runs this program with `args`, and returns whether it succeeded, and all that it printed.
fn run(args: &[&str], variables: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(args)
        .envs(variables.to_vec())
        .output()
        .unwrap();
    (
        output.status.success(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn listed(test: &str, flags: &[&str]) -> Vec<String> {
    let (_, list) = run(&[&["--list"], flags].concat(), &[]);
    let prefix = format!("{test}::");
    list.lines()
        .filter_map(|line| {
            Some(
                line.strip_prefix(&prefix)?
                    .strip_suffix(": test")?
                    .to_owned(),
            )
        })
        .collect()
}

/// Asserts that the cases of `test` are `expected`, which are parted by spaces, in any order.
#[track_caller]
fn assert_cases(test: &str, expected: &str) {
    let mut expected: Vec<&str> = expected.split_whitespace().collect();
    expected.sort_unstable();
    assert_eq!(listed(test, &[]), expected);
}

/// Runs one test on the simulator, ignored or not, and asserts that it fails and says `phrase`.
#[track_caller]
fn assert_fails(test: &str, variables: &[(&str, &str)], phrase: &str) {
    let variables = [&[("GPUTEST_DEVICE", "sim")], variables].concat();
    let (_, output) = run(&["--include-ignored", "--exact", test], &variables);
    assert!(
        output.contains("0 passed; 1 failed") && output.contains(phrase),
        "{output}"
    );
}
