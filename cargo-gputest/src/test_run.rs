//! One process of a test program, as it was recorded.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use gputest_runtime::tool_support::RECORDING;

pub struct TestRun {
    /// Where gputest keeps its files.
    pub output_folder: PathBuf,
    working_folder: PathBuf,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    environment: Vec<String>,
}

/// Reads a file of texts that each end with a NUL.
pub fn read_list(path: &Path) -> Result<Vec<String>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes)
        .split_terminator('\0')
        .map(str::to_owned)
        .collect())
}

impl TestRun {
    pub fn read(folder: &Path) -> Result<Self> {
        let command = read_list(&folder.join("command"))?;
        let (places, arguments) = command
            .split_first_chunk()
            .context("a recorded command is cut short")?;
        let [output_folder, working_folder, program] = places.each_ref().map(PathBuf::from);
        Ok(Self {
            output_folder,
            working_folder,
            program,
            arguments: arguments.to_vec(),
            environment: read_list(&folder.join("environment"))?,
        })
    }

    pub fn package_root(&self) -> &Path {
        let root = self
            .variables()
            .find(|[name, _]| name == "CARGO_MANIFEST_DIR");
        root.map_or(&self.working_folder, |[_, value]| Path::new(value))
    }

    fn variables(&self) -> impl Iterator<Item = &[String; 2]> {
        self.environment.as_chunks().0.iter()
    }

    /// The same program in the same setting, with no arguments, and recording nothing.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.working_folder).env_clear();
        command.envs(self.variables().map(|[name, value]| (name, value)));
        command
            .env_remove(RECORDING)
            .env("INSTA_UPDATE", "no")
            .env("RUST_BACKTRACE", "0");
        command.stdin(Stdio::null()).stderr(Stdio::null());
        command
    }
}
