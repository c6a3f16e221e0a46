//! Runs the tests once, and reads what their launches ran. The runtime's `gpu/probe.rs` has the format.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use gputest_runtime::tool_support::{RECORDING, simulator_choice};
use gputest_sim::Count;

use crate::module::Module;
use crate::options::Tests;
use crate::source::{Sources, shown};
use crate::test_run::{TestRun, read_list};

pub struct Recording {
    pub runs: Vec<TestRun>,
    pub sources: Sources,
    /// By their hashes.
    pub modules: BTreeMap<String, Module>,
    pub launches: Vec<Launch>,
}

pub struct Launch {
    /// An index into the runs.
    pub run: usize,
    /// The name of its thread, which is that of its test if the runner started the thread.
    pub thread: String,
    pub module: String,
    pub steps: u64,
    pub counts: Vec<Count>,
}

impl Launch {
    fn parse(run: usize, line: &str) -> Option<Self> {
        let (numbers, thread) = line.split_once('\t')?;
        let mut words = numbers.split(' ');
        let count = |word: &str| {
            let mut numbers = word
                .split(['-', ':'])
                .map(|number| number.parse::<u64>().ok());
            Some(Count {
                lines: numbers.next()?? as u32..=numbers.next()?? as u32,
                reached: numbers.next()??,
                held: numbers.next()??,
            })
        };
        Some(Self {
            run,
            thread: thread.to_owned(),
            module: words.next()?.to_owned(),
            steps: words.next()?.parse().ok()?,
            counts: words.map(count).collect::<Option<_>>()?,
        })
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

impl Recording {
    pub fn of(tests: &Tests) -> Result<Self> {
        // It holds the tests' environment, so it is private and does not outlast this call.
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(if tests.uses_nextest {
            &["nextest", "run"][..]
        } else {
            &["test"]
        });
        cargo.args(&tests.arguments).env(RECORDING, folder.path());
        cargo.env("GPUTEST_DEVICE", simulator_choice()?);
        // Only the report goes to stdout.
        let status = cargo
            .stdout(std::io::stderr())
            .status()
            .context("cannot run Cargo")?;
        ensure!(
            status.success(),
            "the tests fail on the simulator, or do not build. They must pass first"
        );

        let mut recording = Self::read(folder.path())?;
        ensure!(
            !recording.launches.is_empty(),
            "the tests pass, but launch no kernel on the simulator. Check any filter. Tests that use cudarc \
             themselves need `gputest::simulate_cuda!()`, and the project needs a gputest as new as this tool"
        );
        ensure!(
            !recording.sources.is_empty(),
            "no kernel that the tests launch has source lines. Compile PTX with `-lineinfo`, and keep its source where that names"
        );
        recording.sources.omit(&tests.omissions)?;
        Ok(recording)
    }

    fn read(folder: &Path) -> Result<Self> {
        let mut recording = Self {
            runs: Vec::new(),
            sources: Sources::default(),
            modules: BTreeMap::new(),
            launches: Vec::new(),
        };
        for process in entries(folder)? {
            let run = TestRun::read(&process)?;
            for path in entries(&process)? {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if let Some(hash) = name.strip_suffix(".module")
                    && !recording.modules.contains_key(hash)
                {
                    let module = Module::new(&read_list(&path)?, &run, &mut recording.sources)?;
                    recording.modules.insert(hash.to_owned(), module);
                }
            }
            for line in fs::read_to_string(process.join("launches"))?.lines() {
                let launch = Launch::parse(recording.runs.len(), line);
                recording
                    .launches
                    .push(launch.context("a recorded launch is damaged")?);
            }
            recording.runs.push(run);
        }
        for launch in &recording.launches {
            let module = recording.modules.get_mut(&launch.module);
            module
                .context("a launch's module was not recorded")?
                .add(&launch.counts);
        }
        Ok(recording)
    }

    /// Writes a result among gputest's other files, and then prints the report for whoever still reads.
    pub fn deliver(&self, report: &str, name: &str, contents: &str) -> Result<()> {
        let folder = &self.runs[0].output_folder;
        let path = folder.join(name);
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        let _ = writeln!(std::io::stdout(), "{report}wrote {}", shown(&path));
        Ok(())
    }
}
