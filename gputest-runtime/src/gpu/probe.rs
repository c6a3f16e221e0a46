//! A test process's part in `cargo gputest`: it records what its launches run, or runs mutants.
//!
//! A module goes by the hash of its PTX. A *list* below is a file of texts, each ended by a NUL. In the
//! folder of a recording, each process makes one of its own, which holds:
//!
//! | file | contents |
//! |---|---|
//! | `command` | a list: gputest's output folder, the working folder, the program and its arguments |
//! | `environment` | a list of names and values |
//! | `HASH.module` | a list: the PTX, then for each of the user's files its name there, its path and its text |
//! | `launches` | a line for each: the hash, the steps, `first-last:reached:held` for each [`Count`], a tab and the test |
//!
//! The folder of a mutant holds `HASH.ptx` for each module that it changes, and `steps`, the budget.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use gputest_loops::bytes::hash_64;
use gputest_sim::{Count, Probe, Program};

use crate::base::env;
use crate::base::host_findings::FAILURE;
use crate::base::progress::announce;
use crate::base::sync::lock;
use crate::base::test_state::TestState;
use crate::compile;

enum Tool {
    Recorder {
        folder: PathBuf,
        launches: Mutex<File>,
    },
    Mutator {
        folder: PathBuf,
        max_steps: u64,
    },
}

/// Gives the simulator its probe, if `cargo gputest` has started this process.
pub(crate) fn install() {
    static TOOL: LazyLock<Option<Tool>> = LazyLock::new(|| {
        let tool = env::mutant_folder()
            .map(Tool::mutator)
            .or_else(|| env::recording_folder().map(Tool::recorder));
        tool.map(or_exit)
    });
    if let Some(tool) = &*TOOL {
        gputest_sim::set_probe(tool);
    }
}

/// A result that lacks some launches would be wrong, so there is none.
fn or_exit<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        announce(&format!("cannot use the files of `cargo gputest`: {error}"));
        gputest_driver::exit_now(FAILURE)
    })
}

fn name_of(program: &Program) -> String {
    format!("{:016x}", hash_64(program.text().as_bytes(), 0))
}

fn write_list(path: &Path, items: impl IntoIterator<Item = impl AsRef<OsStr>>) -> io::Result<()> {
    let ended = |item: &OsStr| [item.as_encoded_bytes(), &[0]].concat();
    let items: Vec<_> = items.into_iter().map(|item| ended(item.as_ref())).collect();
    fs::write(path, items.concat())
}

fn record_module(path: &Path, program: &Program) -> io::Result<()> {
    let mut items = vec![program.text().to_owned()];
    for name in program.files() {
        let file = env::package_root().join(name);
        if let Some(text) = compile::users_source_text(&file) {
            let text = String::from_utf8_lossy(&text).into_owned();
            items.extend([name.to_owned(), file.display().to_string(), text]);
        }
    }
    write_list(path, items)
}

impl Tool {
    fn recorder(recording: PathBuf) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(recording)?.keep();
        let places = [
            env::output_dir(),
            std::env::current_dir()?,
            std::env::current_exe()?,
        ];
        let arguments = std::env::args_os().skip(1);
        write_list(
            &folder.join("command"),
            places
                .map(PathBuf::into_os_string)
                .into_iter()
                .chain(arguments),
        )?;
        write_list(
            &folder.join("environment"),
            std::env::vars_os().flat_map(<[_; 2]>::from),
        )?;
        let launches = File::create(folder.join("launches"))?.into();
        Ok(Self::Recorder { folder, launches })
    }

    fn mutator(folder: PathBuf) -> io::Result<Self> {
        let max_steps = fs::read_to_string(folder.join("steps"))?
            .parse()
            .map_err(io::Error::other)?;
        Ok(Self::Mutator { folder, max_steps })
    }
}

impl Probe for Tool {
    fn load(&self, program: Arc<Program>) -> Result<Arc<Program>, gputest_sim::Error> {
        let name = name_of(&program);
        match self {
            Self::Recorder { folder, launches } => {
                let _alone = lock(launches);
                let path = folder.join(name + ".module");
                if !path.exists() {
                    or_exit(record_module(&path, &program));
                }
                Ok(program)
            }
            Self::Mutator { folder, .. } => match fs::read_to_string(folder.join(name + ".ptx")) {
                Ok(mutant) => Program::parse(&mutant).map(Arc::new),
                Err(_) => Ok(program),
            },
        }
    }

    fn max_steps(&self) -> u64 {
        match self {
            Self::Recorder { .. } => u64::MAX,
            Self::Mutator { max_steps, .. } => *max_steps,
        }
    }

    fn is_counting(&self) -> bool {
        matches!(self, Self::Recorder { .. })
    }

    fn count(&self, program: &Program, counts: &[Count], steps: u64) {
        let Self::Recorder { launches, .. } = self else {
            return;
        };
        let mut line = format!("{} {steps}", name_of(program));
        for Count {
            lines,
            reached,
            held,
        } in counts
        {
            let _ = write!(line, " {}-{}:{reached}:{held}", lines.start(), lines.end());
        }
        let test = env::only_test().unwrap_or_else(|| TestState::current().name.clone());
        let _ = writeln!(line, "\t{}", test.replace('\n', " "));
        or_exit(lock(launches).write_all(line.as_bytes()));
    }
}
