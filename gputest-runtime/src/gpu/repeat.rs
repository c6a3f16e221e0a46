//! The command that runs one case again.

use std::path::{Path, PathBuf};

use super::{features, selection};
use crate::base::env::{self, DEFAULT_ARCH, DeviceChoice};
use crate::base::test_state::TestState;

/// The shell command that repeats a test, with its seed and on its device.
pub(crate) fn repeat_command(test: &TestState) -> String {
    let Ok(settings) = env::settings() else {
        return String::new();
    };
    let device = match settings.device {
        DeviceChoice::Auto if selection::uses_simulator(&test.options).unwrap_or(true) => {
            DeviceChoice::Sim(DEFAULT_ARCH)
        }
        DeviceChoice::Auto => DeviceChoice::Gpu(None),
        chosen => chosen,
    };
    repeat_command_on(test, device)
}

/// Like [`repeat_command`], but on `device`.
pub(crate) fn repeat_command_on(test: &TestState, device: DeviceChoice) -> String {
    let Ok(settings) = env::settings() else {
        return String::new();
    };
    let run = Invocation {
        program: std::env::current_exe().unwrap_or_default(),
        package: env::package_name().map(|name| (name, env::package_root())),
        test: Some(test.name.clone()).filter(|name| !["", "main"].contains(&name.as_str())),
        is_ignored: std::env::args_os().any(|arg| arg == "--ignored" || arg == "--include-ignored"),
    };
    let debug = if settings.debug {
        " GPUTEST_DEBUG=1"
    } else {
        ""
    };
    let assemble = if settings.assemble {
        ""
    } else {
        " GPUTEST_ASSEMBLE=0"
    };
    let trials = settings
        .trials
        .map(|count| format!(" GPUTEST_TRIALS={count}"));
    format!(
        "GPUTEST_DEVICE={device} GPUTEST_SEED={}{debug}{assemble}{} {}",
        settings.seed,
        trials.unwrap_or_default(),
        run.command()
    )
}

/// How this process was started.
struct Invocation {
    program: PathBuf,
    /// The package's name and root, unless the program runs without Cargo.
    package: Option<(String, PathBuf)>,
    /// The test's name, or `None` outside a test.
    test: Option<String>,
    is_ignored: bool,
}

impl Invocation {
    fn command(&self) -> String {
        let mut words = self
            .cargo()
            .unwrap_or_else(|| vec![self.program.to_string_lossy().into_owned()]);
        if let Some(test) = &self.test {
            words.extend((words.len() > 1).then(|| "--".to_owned()));
            words.extend(["--exact".to_owned(), test.clone()]);
            words.extend(self.is_ignored.then(|| "--include-ignored".to_owned()));
        }
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    fn cargo(&self) -> Option<Vec<String>> {
        let (package, root) = self.package.as_ref()?;
        let folder = self.program.parent()?;
        let stem = self.program.file_stem()?.to_str()?;
        let is_example = folder.ends_with("examples");
        let (verb, target) = match (&self.test, is_example) {
            (None, true) => ("run", vec!["--example".to_owned(), stem.to_owned()]),
            (None, false) => return None,
            (Some(_), _) => (
                "test",
                test_target(stem.rsplit_once('-')?.0, package, root).unwrap_or_default(),
            ),
        };
        let release = folder.parent()?.ends_with("release").then_some("--release");
        Some(
            ["cargo", verb, "-p", package]
                .into_iter()
                .chain(release)
                .map(str::to_owned)
                .chain(features::flags(&self.program, package))
                .chain(target)
                .collect(),
        )
    }
}

/// Cargo's flags for the target that built the crate `name`. Where the package's layout leaves that
/// in doubt there are none, and the command looks for the test in every target.
fn test_target(name: &str, package: &str, root: &Path) -> Option<Vec<String>> {
    let is_named = |target: &str| target.replace('-', "_") == name;
    let files = root
        .join("tests")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let test = files
        .filter(|path| {
            path.extension().is_some_and(|extension| extension == "rs")
                || path.join("main.rs").is_file()
        })
        .filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
        .find(|target| is_named(target));
    match (test, is_named(package)) {
        (Some(test), false) => Some(vec!["--test".to_owned(), test]),
        (None, true)
            if root.join("src/lib.rs").is_file() && !root.join("src/main.rs").is_file() =>
        {
            Some(vec!["--lib".to_owned()])
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(program: &str, files: &[&str], test: Option<&str>) -> String {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let package = (!files.is_empty()).then(|| ("my-ops".to_owned(), root.path().to_owned()));
        Invocation {
            program: program.into(),
            package,
            test: test.map(str::to_owned),
            is_ignored: false,
        }
        .command()
    }

    #[test]
    fn an_integration_test_is_named_as_its_file_or_folder_is() {
        for file in ["tests/big-gemm.rs", "tests/big-gemm/main.rs"] {
            assert_eq!(
                command(
                    "target/debug/deps/big_gemm-01ab",
                    &[file],
                    Some("scale::f16::n_1")
                ),
                "cargo test -p my-ops --test big-gemm -- --exact scale::f16::n_1"
            );
        }
    }

    #[test]
    fn a_unit_test_is_in_the_library_of_its_profile() {
        assert_eq!(
            command(
                "target/release/deps/my_ops-01ab",
                &["src/lib.rs"],
                Some("a")
            ),
            "cargo test -p my-ops --release --lib -- --exact a"
        );
    }

    #[test]
    fn a_doubtful_target_is_left_out() {
        assert_eq!(
            command(
                "target/debug/deps/my_ops-01ab",
                &["src/lib.rs", "tests/my_ops.rs"],
                Some("a")
            ),
            "cargo test -p my-ops -- --exact a"
        );
    }

    #[test]
    fn an_example_is_run_again() {
        assert_eq!(
            command("target/debug/examples/demo", &["src/lib.rs"], None),
            "cargo run -p my-ops --example demo"
        );
    }

    #[test]
    fn without_cargo_the_program_is_named_and_quoted() {
        assert_eq!(
            command("/my bundle/suites", &[], Some("r#loop")),
            "'/my bundle/suites' --exact 'r#loop'"
        );
    }
}
