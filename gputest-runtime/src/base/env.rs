//! Everything that gputest reads from the environment.

use std::env::var_os;
use std::ffi::OsString;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gputest_device::DeviceRequest;
use gputest_sim::Arch;

use crate::base::error::{Error, ErrorKind, Result};

const DEFAULT_SEED: u64 = 12345;
/// All the trials of a sweep are planned before the first runs.
pub(crate) const MOST_TRIALS: usize = 100_000;
/// The architecture that the simulator stands in for unless it is told another.
pub(crate) const DEFAULT_ARCH: Arch = Arch::new(80);
/// The architectures that the simulator can stand in for, oldest first.
pub(crate) const SIMULATED_ARCHS: [Arch; 11] = [
    Arch::new(70),
    Arch::new(75),
    Arch::new(80),
    Arch::new(86),
    Arch::new(87),
    Arch::new(89),
    Arch::new(90),
    Arch::new(100),
    Arch::new(103),
    Arch::new(110),
    Arch::new(120),
];
/// Set for the child process that a test is given to itself. Its value is the test's name.
pub(crate) const RERUN: &str = "GPUTEST_INTERNAL_RERUN";
/// Set for a child process that runs one trial of a sweep. It holds a number for each swept axis.
pub(crate) const TRIAL: &str = "GPUTEST_INTERNAL_TRIAL";
/// Names the folder in which `cargo gputest` wants launches recorded.
pub const RECORDING: &str = "GPUTEST_INTERNAL_RECORDING";
/// Names the folder of the mutant that `cargo gputest` wants run.
pub const MUTANT: &str = "GPUTEST_INTERNAL_MUTANT";

/// The variable that lists the folders in which a program looks for dynamic libraries.
const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// The value of `GPUTEST_DEVICE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeviceChoice {
    Auto,
    Gpu(Option<usize>),
    Sim(Arch),
}

/// The value that gives this choice.
impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Auto => f.write_str("auto"),
            Self::Gpu(None) => f.write_str("gpu"),
            Self::Gpu(Some(ordinal)) => write!(f, "gpu:{ordinal}"),
            Self::Sim(DEFAULT_ARCH) => f.write_str("sim"),
            Self::Sim(arch) => write!(f, "sim:{}", arch.version()),
        }
    }
}

impl DeviceChoice {
    /// The architecture of a simulator, for a test that needs no other.
    pub fn simulated_arch(self) -> Arch {
        match self {
            Self::Sim(arch) => arch,
            _ => DEFAULT_ARCH,
        }
    }
}

/// The `GPUTEST_` variables, checked.
#[derive(Debug)]
pub(crate) struct Settings {
    pub device: DeviceChoice,
    pub seed: u64,
    pub debug: bool,
    /// Whether simulated kernels are held to the assembler's verdict.
    pub assemble: bool,
    /// The least number of trials in a sweep.
    pub trials: Option<usize>,
    pub cuda_home: Option<PathBuf>,
}

/// The settings of this process. All are checked at once, so a misspelt one fails the first test
/// that runs.
pub(crate) fn settings() -> Result<&'static Settings> {
    static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(|| {
        Ok(Settings {
            device: setting(
                gputest_device::VARIABLE,
                DeviceChoice::Auto,
                DEVICES,
                parse_device,
            )?,
            seed: setting(
                "GPUTEST_SEED",
                DEFAULT_SEED,
                "a number below 2^64, or `random`",
                parse_seed,
            )?,
            debug: setting("GPUTEST_DEBUG", false, "`0` or `1`", parse_switch)?,
            assemble: setting("GPUTEST_ASSEMBLE", true, "`0` or `1`", parse_switch)?,
            trials: setting(
                "GPUTEST_TRIALS",
                None,
                "a number from 1 to 100000",
                parse_trials,
            )?,
            cuda_home: path("GPUTEST_CUDA_HOME"),
        })
    });
    SETTINGS.as_ref().map_err(Error::clone)
}

const DEVICES: &str = "`auto`, `gpu`, `gpu:N`, `sim`, or `sim:` with 70, 75, 80, 86, 87, 89, 90, 100, 103, 110 or 120";

fn setting<T>(name: &str, default: T, values: &str, parse: fn(&str) -> Option<T>) -> Result<T> {
    let Some(value) = non_empty(name) else {
        return Ok(default);
    };
    let value = value.to_string_lossy();
    parse(value.trim()).ok_or_else(|| {
        Error::new(
            ErrorKind::Environment,
            format!("{name} is `{value}`, but must be {values}"),
        )
    })
}

fn parse_device(value: &str) -> Option<DeviceChoice> {
    Some(match DeviceRequest::parse(value)? {
        DeviceRequest::Auto => DeviceChoice::Auto,
        DeviceRequest::Gpu(None) => DeviceChoice::Gpu(None),
        DeviceRequest::Gpu(Some(ordinal)) => DeviceChoice::Gpu(Some(ordinal.parse().ok()?)),
        DeviceRequest::Simulator(None) => DeviceChoice::Sim(DEFAULT_ARCH),
        DeviceRequest::Simulator(Some(version)) => DeviceChoice::Sim(
            Arch::from_version(version).filter(|arch| SIMULATED_ARCHS.contains(arch))?,
        ),
    })
}

fn parse_seed(value: &str) -> Option<u64> {
    // 32 bits, so that the seed is short enough to read out of a report.
    if value == "random" {
        Some(RandomState::new().hash_one(()) >> 32)
    } else {
        value.parse().ok()
    }
}

fn parse_trials(value: &str) -> Option<Option<usize>> {
    let count = value.parse().ok()?;
    (1..=MOST_TRIALS).contains(&count).then_some(Some(count))
}

fn parse_switch(value: &str) -> Option<bool> {
    ["0", "1"].contains(&value).then_some(value == "1")
}

fn non_empty(name: &str) -> Option<OsString> {
    var_os(name).filter(|value| !value.is_empty())
}

fn path(name: &str) -> Option<PathBuf> {
    non_empty(name).map(PathBuf::from)
}

/// Folders that other tools' variables name as holding CUDA, most specific first.
pub(crate) fn cuda_prefixes() -> impl Iterator<Item = PathBuf> {
    ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(path)
}

/// The variables that give nvcc or its host compiler options or headers, of those that are set.
pub(crate) fn nvcc_variables() -> impl Iterator<Item = (&'static str, OsString)> {
    let names = [
        "NVCC_PREPEND_FLAGS",
        "NVCC_APPEND_FLAGS",
        "NVCC_CCBIN",
        "INCLUDES",
        "SYSTEM_INCLUDES",
        "CUDAFE_FLAGS",
        "CPATH",
        "C_INCLUDE_PATH",
        "CPLUS_INCLUDE_PATH",
        "GCC_EXEC_PREFIX",
        "COMPILER_PATH",
        "SOURCE_DATE_EPOCH",
    ];
    names
        .into_iter()
        .filter_map(|name| Some((name, non_empty(name)?)))
}

/// The folders of `PATH`.
pub(crate) fn program_folders() -> Vec<PathBuf> {
    std::env::split_paths(&var_os("PATH").unwrap_or_default()).collect()
}

/// The user's home folder.
pub(crate) fn home() -> Option<PathBuf> {
    std::env::home_dir()
}

/// The root of the package under test. It is read at run time, so that an archive works from
/// another folder.
pub(crate) fn package_root() -> PathBuf {
    path("CARGO_MANIFEST_DIR")
        .or_else(|| std::env::current_dir().ok())
        .unwrap_or_default()
}

/// The name of the package under test, when Cargo or nextest started this process.
pub(crate) fn package_name() -> Option<String> {
    std::env::var("CARGO_PKG_NAME").ok()
}

/// Cargo's target folder: the one that built this program, or else the one that a build would use.
pub(crate) fn target_dir() -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = std::env::current_exe().unwrap_or_default();
        target_holding(&program)
            .or_else(|| target_of_doc_test(&program))
            .unwrap_or_else(|| {
                let chosen = path("CARGO_TARGET_DIR").or_else(|| path("CARGO_BUILD_TARGET_DIR"));
                workspace_of(package_root()).join(chosen.unwrap_or_else(|| "target".into()))
            })
    });
    FOLDER.clone()
}

/// The target folder that `path` lies in, by the file that Cargo leaves at its top.
fn target_holding(path: &Path) -> Option<PathBuf> {
    let is_target = |folder: &&Path| folder.join(".rustc_info.json").is_file();
    path.ancestors().find(is_target).map(PathBuf::from)
}

/// rustdoc builds a test in a temporary folder, but Cargo has it look for libraries in the target
/// folder.
fn target_of_doc_test(program: &Path) -> Option<PathBuf> {
    program.file_stem().filter(|name| *name == "rust_out")?;
    let libraries = var_os(LIBRARY_PATH)?;
    std::env::split_paths(&libraries).find_map(|folder| target_holding(&folder))
}

/// The root of the workspace that `package` belongs to. A machine that runs an archive
/// may have no Cargo to ask.
fn workspace_of(package: PathBuf) -> PathBuf {
    // Only a root has a lock file, and so has a package that its workspace excludes.
    if package.join("Cargo.lock").is_file() {
        return package;
    }
    let is_root = |folder: &&Path| {
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        let mut lines = manifest.lines();
        lines.any(|line| line.trim_start().starts_with("[workspace"))
    };
    package.ancestors().find(is_root).unwrap_or(&package).into()
}

/// Where gputest keeps compiled kernels and the files of failed checks.
pub(crate) fn output_dir() -> PathBuf {
    target_dir().join("gputest")
}

pub(crate) fn recording_folder() -> Option<PathBuf> {
    path(RECORDING)
}

pub(crate) fn mutant_folder() -> Option<PathBuf> {
    path(MUTANT)
}

/// Under nextest, a number that no other test running at this moment has.
pub(crate) fn runner_slot() -> Option<usize> {
    std::env::var("NEXTEST_TEST_GLOBAL_SLOT").ok()?.parse().ok()
}

/// Whether this process exists to run one test again. A process that such a test starts inherits the
/// variable, but not the test's name among its arguments.
pub(crate) fn is_rerun() -> bool {
    non_empty(RERUN).is_some_and(|name| std::env::args_os().any(|arg| arg == name))
}

/// The one trial that this process exists to run.
pub(crate) fn only_trial() -> Option<Vec<i128>> {
    let numbers = std::env::var(TRIAL).ok().filter(|_| is_rerun())?;
    numbers
        .split(' ')
        .map(|number| number.parse().ok())
        .collect()
}

/// The name of the one test that this process runs, if its arguments select no other. nextest's do
/// that.
pub(crate) fn only_test() -> Option<String> {
    only_test_in(
        std::env::args_os()
            .skip(1)
            .map(|arg| arg.to_string_lossy().into_owned()),
    )
}

fn only_test_in(args: impl Iterator<Item = String>) -> Option<String> {
    let (flags, mut filters): (Vec<String>, Vec<String>) =
        args.partition(|arg| arg.starts_with('-'));
    let has = |wanted| flags.iter().any(|flag| flag == wanted);
    filters
        .pop()
        .filter(|_| filters.is_empty() && has("--exact") && !has("--skip"))
}

/// Names a toolkit in `CUDA_PATH`, unless that is set. Some host code looks nowhere else for headers.
///
/// # Safety
///
/// The process must have only one thread.
pub(crate) unsafe fn suggest_cuda_path(home: impl FnOnce() -> Option<PathBuf>) {
    const NAME: &str = "CUDA_PATH";
    if non_empty(NAME).is_none()
        && let Some(home) = home()
    {
        // SAFETY: the caller vouches that nothing else reads the environment meanwhile.
        unsafe { std::env::set_var(NAME, home) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_an_only_test_if_one_name_is_given_exactly() {
        let only_test = |args: &str| only_test_in(args.split_whitespace().map(str::to_owned));
        assert_eq!(
            only_test("--exact a::b --nocapture").as_deref(),
            Some("a::b")
        );
        assert_eq!(
            ["a::b", "--exact a::b a::c", "--exact --skip a::b"].map(only_test),
            [None, None, None]
        );
    }

    #[test]
    fn devices_parse_as_documented() {
        assert_eq!(parse_device("auto"), Some(DeviceChoice::Auto));
        assert_eq!(parse_device("gpu"), Some(DeviceChoice::Gpu(None)));
        assert_eq!(parse_device("gpu:3"), Some(DeviceChoice::Gpu(Some(3))));
        assert_eq!(parse_device("sim"), Some(DeviceChoice::Sim(Arch::new(80))));
        assert_eq!(
            parse_device("sim:90"),
            Some(DeviceChoice::Sim(Arch::new(90)))
        );
        for unknown in [
            "cuda", "GPU", "gpu:", "gpu:-1", "sim:61", "sim:x", "sim:90a", "auto:1",
        ] {
            assert_eq!(parse_device(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn seeds_are_numbers_or_random() {
        assert_eq!(parse_seed("18446744073709551615"), Some(u64::MAX));
        assert_ne!(
            [parse_seed("random"), parse_seed("random")],
            [parse_seed("random"); 2]
        );
        for unknown in ["-1", "1.5", "18446744073709551616", "now"] {
            assert_eq!(parse_seed(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn a_member_belongs_to_its_workspace_and_an_excluded_package_to_itself() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        for (file, text) in [
            ("Cargo.toml", "[workspace]"),
            ("crates/member/Cargo.toml", "[package]"),
            ("excluded/Cargo.toml", "[package]"),
            ("excluded/Cargo.lock", ""),
        ] {
            let file = root.join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        assert_eq!(workspace_of(root.join("crates/member")), root);
        assert_eq!(workspace_of(root.join("excluded")), root.join("excluded"));
    }
}
