//! nvcc, for files with host code in them.
//!
//! nvcc hands its arguments to a shell and splits them at commas. So the user's macros reach it in
//! a source file, and the folders of headers in a response file for the host compiler.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use super::job::{Compiled, Job, MAIN};
use super::{hip, toolkit};
use crate::base::env;
use crate::base::error::{Error, ErrorKind, Result};

/// Starts the name of each variable that holds the address of a kernel or a variable, which is how
/// nvcc tells its symbol.
const ADDRESS: &str = "__gputest_address_";

/// What nvcc says when it cannot run the host compiler.
const NO_HOST_COMPILER: [&str; 2] = [
    "Failed to preprocess host compiler properties",
    "g++: No such file or directory",
];

/// A failed compile is `ErrorKind::Compile`, with the compiler's log as its whole message.
pub(super) fn compile(job: &Job) -> Result<Compiled> {
    let scratch = Scratch::new(job)?;
    let mut command = scratch.compiling();
    command.args(["-ptx", "-o"]).arg(scratch.path("out.ptx"));
    if let Err(error) = scratch.run(command.args(&scratch.options)) {
        // For some cards nvcc has ptxas check the PTX, which calls AMD's assembly a syntax error.
        let ptx = scratch.read("out.ptx").unwrap_or_default();
        hip::refuse_assembly(&String::from_utf8_lossy(&ptx))?;
        return Err(error);
    }
    let mut output = Compiled {
        lowered: vec![String::new(); job.names.len()],
        files_read: scratch.files_read()?,
        ..Compiled::default()
    };
    for line in String::from_utf8_lossy(&scratch.read("out.ptx")?).lines() {
        if let Some((index, symbol)) = address_in(line) {
            output.lowered[index] = symbol.to_owned();
            // A driver may refuse a kernel's address as an initialiser, and the debug information
            // names the variable.
            output
                .ptx
                .extend([line.split(" = ").next().unwrap_or(line), ";\n"]);
        } else {
            output.ptx.extend([line, "\n"]);
        }
    }
    Ok(output)
}

/// The compute capabilities that nvcc can compile for.
fn architectures(nvcc: &Path) -> io::Result<Vec<u32>> {
    let mut list = Command::new(nvcc);
    for (name, _) in env::nvcc_variables() {
        list.env_remove(name);
    }
    let listed = list.arg("--list-gpu-arch").output()?;
    if !listed.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&listed.stderr)));
    }
    let names = String::from_utf8_lossy(&listed.stdout);
    let number = |name: &str| name.strip_prefix("compute_")?.parse().ok();
    Ok(names.split_whitespace().filter_map(number).collect())
}

/// A temporary folder with a job's source in it, for nvcc to work in.
pub(super) struct Scratch {
    nvcc: &'static Path,
    folder: TempDir,
    /// The job's options, which no command has until they are added.
    pub options: Vec<String>,
}

fn cannot_run(nvcc: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot run `{}`: {cause}", nvcc.display());
    Error::new(ErrorKind::NoCompiler, message)
}

impl Scratch {
    pub fn new(job: &Job) -> Result<Self> {
        let nvcc = toolkit::nvcc()?;
        let failed = |cause| cannot_run(nvcc, &cause);
        let options = job.options(&architectures(nvcc).map_err(failed)?)?;
        let folder = tempfile::tempdir().map_err(failed)?;
        write_source(job, folder.path()).map_err(failed)?;
        Ok(Self {
            nvcc,
            folder,
            options,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.path(name)).map_err(|cause| cannot_run(self.nvcc, &cause))
    }

    /// nvcc in the package's root, where the relative paths in options start.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.nvcc);
        command.current_dir(env::package_root());
        command
    }

    /// The same, with the job's source as its input.
    pub fn reading(&self) -> Command {
        let folders = self.path("folders");
        let mut command = self.command();
        command
            .arg(format!("-Xcompiler=@\"{}\"", folders.display()))
            .arg(self.path(MAIN));
        command
    }

    /// The same, which also keeps a list for [`files_read`](Self::files_read).
    pub fn compiling(&self) -> Command {
        let mut command = self.reading();
        command.args(["-MD", "-MF"]).arg(self.path("out.d"));
        command
    }

    pub fn run(&self, command: &mut Command) -> Result<()> {
        let ran = command.output();
        let ran = ran.map_err(|cause| cannot_run(self.nvcc, &cause))?;
        if ran.status.success() {
            return Ok(());
        }
        let folder = self.path("").display().to_string();
        let log = String::from_utf8_lossy(&ran.stderr).replace(&folder, "");
        if NO_HOST_COMPILER.iter().any(|words| log.contains(words)) {
            let message = format!(
                "nvcc cannot run its host compiler, g++:\n{log}Install that, as Debian and Ubuntu do with\n    \
                 sudo apt-get install g++"
            );
            return Err(Error::new(ErrorKind::NoCompiler, message));
        }
        Err(Error::new(ErrorKind::Compile, log))
    }

    /// The files outside this folder that were read for the source.
    pub fn files_read(&self) -> Result<Vec<PathBuf>> {
        let mut files = prerequisites(&String::from_utf8_lossy(&self.read("out.d")?));
        files.retain(|file| !file.starts_with(&self.folder));
        Ok(files)
    }
}

/// Writes the source, and the response file that names its folders of headers.
fn write_source(job: &Job, folder: &Path) -> io::Result<()> {
    let plan = job.plan;
    let root = env::package_root();
    let mut main = String::new();
    if plan.is_inline {
        fs::write(folder.join("inline.cu"), plan.inline_text())?;
    }
    main += &job.main_text(if plan.is_inline {
        "inline.cu"
    } else {
        plan.sources.main()
    });
    for (index, name) in job.names.iter().enumerate() {
        let _ = writeln!(main, "__device__ void* {ADDRESS}{index} = (void*){name};");
    }
    fs::write(folder.join(MAIN), main)?;

    let folders = plan.search.include_dirs.iter();
    let mut response: String = folders.map(|folder| quoted("-I", folder)).collect();
    response += &quoted("-I", &hip::write_headers(folder)?);
    if plan.is_inline {
        response += &quoted("-iquote", &root);
    }
    fs::write(folder.join("folders"), response)
}

/// A line of a response file.
pub(super) fn quoted(option: &str, path: &Path) -> String {
    let path = path
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    format!("\"{option}{path}\"\n")
}

/// The files in the rule for Make that `-MD` writes, which has one on each line.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(" : ").map_or("", |(_, files)| files);
    let root = env::package_root();
    let path = |line: &str| root.join(line.trim_end_matches('\\').trim().replace("\\ ", " "));
    files
        .lines()
        .filter(|line| !line.is_empty())
        .map(path)
        .collect()
}

/// Reads `.global .align 8 .u64 __gputest_address_0 = SYMBOL;`.
fn address_in(line: &str) -> Option<(usize, &str)> {
    let (index, symbol) = line
        .split_once(ADDRESS)?
        .1
        .strip_suffix(';')?
        .split_once(" = ")?;
    let variable = symbol
        .strip_prefix("generic(")
        .and_then(|rest| rest.strip_suffix(')'));
    Some((index.parse().ok()?, variable.unwrap_or(symbol)))
}
