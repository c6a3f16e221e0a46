//! What NVIDIA's assembler says of a kernel: whether it takes it, and with how many registers.
//!
//! ptxas is asked first. NVRTC holds the same assembler but reads only C++, so the PTX reaches it as
//! the text of an `asm` statement, which closes the kernel that it stands in and opens a function for
//! the brace that is left. Either is given an [`Excerpt`] with just the kernel that is launched.
//! A module that was compiled with `-G` is given whole, since its debug information keeps variables
//! alive in registers.

use std::hash::Hash;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io};

use gputest_loops::bytes::{Hasher128, to_ascii};
use gputest_sim::{Arch, Excerpt, Program};

use super::cache::{self, Retention};
use super::job::Compiled;
use super::{nvrtc, toolkit};
use crate::base::{env, progress};

/// A log with one of these says that the assembler is too old or too new for the PTX. The last is a
/// limit that an H100's driver does not have, and which a launch checks for itself.
const NO_VERDICT: [&str; 4] = [
    "Unsupported .version",
    "Unsupported .target",
    "option 'gpu-name'",
    "too much shared data",
];
/// A log with one of these says nothing of the PTX, and another try may go better.
const MISHAPS: [&str; 3] = [
    "Memory allocation failure",
    "could not be opened",
    "Internal",
];
/// NVRTC puts its own version and target over the PTX. From these on, that withdraws no instruction,
/// as it would `shfl` without `.sync`.
const LEAST_FOR_NVRTC: (f64, u32) = (6.4, 70);
/// Stands for the PTX when NVRTC is asked where it would put that.
const PLACEHOLDER: &str = "// the PTX";
/// The kernel in which the PTX reaches NVRTC.
const WRAPPER: &str = "__gputest_wrapper";

/// What the assembler says of some PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It holds each kernel's name, and the registers of one of its threads.
    Accepted(Vec<(String, u32)>),
    /// It holds the errors of the log, in which a place reads `PTX line 7`.
    Refused(String),
    /// No assembler is installed that can judge it, as when none knows the PTX's version or the card.
    Unknown,
}

impl Verdict {
    fn into_entry(self) -> Compiled {
        let mut entry = Compiled::default();
        match self {
            Self::Accepted(kernels) => {
                let word = |(name, registers)| format!("{name}={registers}");
                entry.lowered.extend(kernels.into_iter().map(word));
            }
            Self::Refused(errors) => entry.ptx = errors,
            Self::Unknown => {}
        }
        entry
    }

    fn from_entry(entry: Compiled) -> Self {
        let kernel = |word: &String| {
            let (name, registers) = word.split_once('=')?;
            Some((name.to_owned(), registers.parse().ok()?))
        };
        if !entry.lowered.is_empty() {
            Self::Accepted(entry.lowered.iter().filter_map(kernel).collect())
        } else if entry.ptx.is_empty() {
            Self::Unknown
        } else {
            Self::Refused(entry.ptx)
        }
    }
}

/// The verdict on one kernel of `ptx` for a card, from the disk cache or else from an assembler.
pub(crate) fn assemble(ptx: &str, is_debug: bool, kernel: &str, card: Arch) -> Verdict {
    let assemblers = [toolkit::ptxas(), toolkit::nvrtc_path().ok()];
    if assemblers == [None; 2] {
        return Verdict::Unknown;
    }
    let mut hasher = Hasher128::default();
    let stamps = assemblers.map(|path| path.map(toolkit::stamp));
    let only_kernel = (!is_debug).then_some(kernel);
    (env!("CARGO_PKG_VERSION"), ptx, only_kernel, card, stamps).hash(&mut hasher);
    let ask = || {
        let _progress = progress::show(|| format!("assembling {kernel}"));
        let (verdict, retention) = match ask_each(ptx, only_kernel, card) {
            Ok(verdict) => (verdict, Retention::Keep),
            Err(_) => (Verdict::Unknown, Retention::Discard),
        };
        Ok((verdict.into_entry(), retention))
    };
    cache::get_or_compile(
        &env::output_dir().join("verdicts"),
        hasher.finish_128(),
        ask,
    )
    .map_or(Verdict::Unknown, Verdict::from_entry)
}

/// What an assembler is given.
struct Request {
    excerpt: Excerpt,
    target: Arch,
    /// What to make machine code for.
    machine: Arch,
    is_debug: bool,
}

/// An error is a mishap, and says nothing of the kernel.
fn ask_each(ptx: &str, only_kernel: Option<&str>, card: Arch) -> io::Result<Verdict> {
    let program = Program::parse(ptx).map_err(io::Error::other)?;
    let target = program.target();
    let is_for_the_card = target == target.card() && target.runs_on(card);
    let request = Request {
        excerpt: program.excerpt(only_kernel).map_err(io::Error::other)?,
        target,
        machine: if is_for_the_card { card } else { target },
        is_debug: program.is_debug(),
    };
    match toolkit::ptxas().map(|ptxas| request.ask_ptxas(ptxas)) {
        None | Some(Ok(Verdict::Unknown) | Err(_)) => request.ask_nvrtc(),
        Some(verdict) => verdict,
    }
}

impl Request {
    fn ask_ptxas(&self, ptxas: &Path) -> io::Result<Verdict> {
        let Excerpt { version, body, .. } = &self.excerpt;
        let text = format!(
            ".version {version:.1} .target {} .address_size 64 {body}",
            self.target
        );
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("input"), to_ascii(&text))?;
        let ran = Command::new(ptxas)
            .current_dir(&folder)
            .arg(format!("-arch={}", self.machine))
            .args(self.is_debug.then_some("-g"))
            .args(["-v", "input", "-o", "output"])
            .output()?;
        self.read_log(
            &String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()),
            0,
        )
    }

    fn ask_nvrtc(&self) -> io::Result<Verdict> {
        static HEADER: LazyLock<Option<(f64, u32)>> = LazyLock::new(nvrtc_header);
        let (least_version, least_sm) = LEAST_FOR_NVRTC;
        let Some((newest_version, lines_before)) = *HEADER else {
            return Ok(Verdict::Unknown);
        };
        if !(least_version..=newest_version).contains(&self.excerpt.version)
            || self.target.sm() < least_sm
            || !nvrtc::knows(self.machine)
        {
            return Ok(Verdict::Unknown);
        }
        let run = |is_verbose: bool| {
            let mut options = vec![format!("-arch={}", self.machine)];
            options.extend(self.is_debug.then(|| "--ptxas-options=-g".to_owned()));
            options.extend(is_verbose.then(|| "--ptxas-options=-v".to_owned()));
            nvrtc::compile_text(in_cpp(&self.excerpt.body), options)
        };
        // Only a verbose log counts the registers, but NVRTC leaves the errors out of such a log.
        let ran = run(true).or_else(|_| run(false));
        self.read_log(
            &ran.map_or_else(|error| error.to_string(), |(_, log)| log),
            lines_before,
        )
    }

    /// `lines_before` is how many lines the assembler was given ahead of the PTX.
    fn read_log(&self, log: &str, lines_before: u32) -> io::Result<Verdict> {
        let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| log.contains(phrase));
        let errors: Vec<_> = log
            .lines()
            .filter_map(|line| error_in(line, lines_before))
            .collect();
        if errors.is_empty() {
            let kernels: Vec<_> = log
                .split("entry function '")
                .skip(1)
                .filter_map(kernel_in)
                .collect();
            if kernels.is_empty() {
                Err(io::Error::other(log))
            } else {
                Ok(Verdict::Accepted(kernels))
            }
        } else if says_any(&NO_VERDICT) {
            Ok(Verdict::Unknown)
        } else if says_any(&MISHAPS) {
            Err(io::Error::other(log))
        } else {
            Ok(Verdict::Refused(errors.join("\n")))
        }
    }
}

/// C++ whose PTX holds `ptx` at its top level.
fn in_cpp(ptx: &str) -> Vec<u8> {
    to_ascii(&format!(
        "extern \"C\" __global__ void {WRAPPER}() {{ \
         asm volatile(R\"gputest(ret; }} {ptx}\n.func {WRAPPER}_end() {{)gputest\"); }}"
    ))
}

/// The PTX version that NVRTC writes, and how many lines it puts before what [`in_cpp`] is given.
fn nvrtc_header() -> Option<(f64, u32)> {
    let (ptx, _) = nvrtc::compile_text(in_cpp(PLACEHOLDER), Vec::new()).ok()?;
    let version = ptx
        .lines()
        .find_map(|line| line.strip_prefix(".version "))?;
    let lines_before = ptx.lines().position(|line| line.contains(PLACEHOLDER))?;
    Some((version.trim().parse().ok()?, lines_before as u32))
}

/// Reads `ptxas input, line 7; error   : text`, or the same with no place.
fn error_in(line: &str, lines_before: u32) -> Option<String> {
    let (heading, text) = line.strip_prefix("ptxas ")?.split_once(" : ")?;
    let heading = heading.trim_end();
    if !(heading.ends_with("error") || heading.ends_with("fatal"))
        || text.contains("aborted due to errors")
    {
        return None;
    }
    let number = |(_, rest): (_, &str)| rest.split(';').next()?.parse::<u32>().ok();
    Some(match heading.split_once(", line ").and_then(number) {
        Some(number) => format!("PTX line {}: {text}", number.saturating_sub(lines_before)),
        None => text.to_owned(),
    })
}

/// Reads a kernel's part of the log, which starts with its name and a quote.
fn kernel_in(part: &str) -> Option<(String, u32)> {
    let (name, about_it) = part.split_once('\'')?;
    let registers = about_it
        .split_once("Used ")?
        .1
        .split(' ')
        .next()?
        .parse()
        .ok()?;
    (name != WRAPPER).then(|| (name.to_owned(), registers))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts of ptxas and of NVRTC on a kernel whose sixth line is `instruction`.
    fn verdicts(version: &str, instruction: &str, is_debug: bool) -> [Verdict; 2] {
        let ptx = format!(
            ".version {version}\n.target sm_80\n.address_size 64
            .visible .entry k() {{
                .reg .b64 %a;
                {instruction}
            }}
            .visible .entry other() {{ nonsense; }}"
        );
        let request = Request {
            excerpt: Program::parse(&ptx).unwrap().excerpt(Some("k")).unwrap(),
            target: Arch::new(80),
            machine: Arch::new(86),
            is_debug,
        };
        [
            request.ask_ptxas(toolkit::ptxas().unwrap()),
            request.ask_nvrtc(),
        ]
        .map(Result::unwrap)
    }

    #[test]
    fn both_assemblers_count_the_same_registers() {
        for is_debug in [false, true] {
            let [ptxas, nvrtc] =
                verdicts("8.0", "cp.async.cg.shared.global [%a], [%a], 16;", is_debug);
            assert!(
                matches!(&ptxas, Verdict::Accepted(kernels) if matches!(kernels[..], [(_, 1..)])),
                "{ptxas:?}"
            );
            assert_eq!(ptxas, nvrtc);
        }
    }

    #[test]
    fn both_assemblers_refuse_at_the_same_line() {
        let [ptxas, nvrtc] = verdicts("8.0", "cp.async.cg.shared.global [%a], [%a], 8;", false);
        assert!(
            matches!(&ptxas, Verdict::Refused(errors) if errors.starts_with("PTX line 6: ")),
            "{ptxas:?}"
        );
        assert_eq!(ptxas, nvrtc);
    }

    #[test]
    fn both_assemblers_refuse_what_they_find_only_after_counting_registers() {
        let table = ".const .b8 table[80000] = {1}; mov.u64 %a, table; st.u64 [%a], %a;";
        let [ptxas, nvrtc] = verdicts("8.0", table, false);
        assert!(
            matches!(&ptxas, Verdict::Refused(errors) if errors.contains("constant data")),
            "{ptxas:?}"
        );
        assert_eq!(ptxas, nvrtc);
    }

    #[test]
    fn neither_judges_a_version_that_it_does_not_know() {
        assert_eq!(
            verdicts("99.0", "nonsense;", false),
            [Verdict::Unknown, Verdict::Unknown]
        );
    }
}
