//! A test that launches kernels, which can be run again by itself.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gputest_runtime::tool_support::MUTANT;
use wait_timeout::ChildExt;

use crate::recording::Recording;
use crate::test_run::TestRun;

/// A mutant may take this many times the steps and the time of the original, and a little more.
const SLACK: u32 = 10;
const SPARE_STEPS: u64 = 1_000_000;
const SPARE_TIME: Duration = Duration::from_secs(10);

pub struct Job<'a> {
    run: &'a TestRun,
    /// `None` for launches from threads that run no test. All that their process ran is then run again.
    test: Option<&'a str>,
    /// The lines of each module's PTX that it reaches.
    pub reached: HashMap<&'a str, HashSet<RangeInclusive<u32>>>,
    pub total_steps: u64,
    most_steps: u64,
    /// How long it takes with no mutant, once that is known. It is `None` if it fails then.
    usual_time: OnceLock<Option<Duration>>,
}

/// The tests in a program. A doctest's program is gone by now.
fn tests_in(run: &TestRun) -> Option<HashSet<String>> {
    let listed = run
        .command()
        .args(["--list", "--format=terse"])
        .output()
        .ok()?;
    let names = String::from_utf8_lossy(&listed.stdout);
    Some(
        names
            .lines()
            .filter_map(|line| Some(line.strip_suffix(": test")?.to_owned()))
            .collect(),
    )
}

pub fn all(recording: &Recording) -> Vec<Job<'_>> {
    let mut programs = HashMap::new();
    let mut jobs = BTreeMap::new();
    for launch in &recording.launches {
        let run = &recording.runs[launch.run];
        let Some(tests) = programs
            .entry(&run.program)
            .or_insert_with(|| tests_in(run))
        else {
            continue;
        };
        let test = tests
            .contains(&launch.thread)
            .then_some(launch.thread.as_str());
        let job = jobs
            .entry((&run.program, test, launch.run))
            .or_insert_with(|| Job {
                run,
                test,
                reached: HashMap::new(),
                total_steps: 0,
                most_steps: 0,
                usual_time: OnceLock::new(),
            });
        let lines = launch.counts.iter().map(|count| count.lines.clone());
        job.reached.entry(&launch.module).or_default().extend(lines);
        job.total_steps += launch.steps;
        job.most_steps = job.most_steps.max(launch.steps);
    }
    jobs.into_values().collect()
}

impl Job<'_> {
    pub fn name(&self) -> String {
        self.test
            .map_or_else(|| self.run.program.display().to_string(), str::to_owned)
    }

    pub fn max_steps(&self) -> u64 {
        self.most_steps * u64::from(SLACK) + SPARE_STEPS
    }

    /// Whether it has been tried with no mutant, and failed.
    pub fn fails_alone(&self) -> bool {
        self.usual_time.get() == Some(&None)
    }

    /// Whether it fails with the mutant in `folder`, and passes without.
    pub fn notices(&self, folder: &Path) -> Result<bool> {
        let usual_time = self.usual_time.get_or_init(|| {
            let start = Instant::now();
            self.passes(None)
                .is_ok_and(|passes| passes)
                .then(|| start.elapsed())
        });
        match usual_time {
            Some(time) => Ok(!self.passes(Some((folder, *time * SLACK + SPARE_TIME)))?),
            None => Ok(false),
        }
    }

    fn passes(&self, mutant: Option<(&Path, Duration)>) -> Result<bool> {
        let mut command = self.run.command();
        match self.test {
            Some(test) => command.args(["--exact", test, "--include-ignored"]),
            None => command.args(&self.run.arguments),
        };
        command
            .envs(mutant.map(|(folder, _)| (MUTANT, folder)))
            .stdout(Stdio::null());
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot run {}", self.name()))?;
        if let Some((_, limit)) = mutant
            && child.wait_timeout(limit)?.is_none()
        {
            child.kill()?;
        }
        Ok(child.wait()?.success())
    }
}
