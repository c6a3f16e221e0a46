//! What a test allows and denies, and whether a finding or a weak check comes under that.

use std::fmt;
use std::panic::Location;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use gputest_sim::{Finding, FindingKind};

use crate::base::env;

/// What `allow` and `deny` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyClass {
    /// A class of finding.
    Finding(FindingKind),
    /// A check that could hardly fail.
    WeakCheck,
}

/// One `allow(..)`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are the arguments of `allow`")]
pub struct AllowRule {
    pub class: PolicyClass,
    /// The end of a path, in whole components.
    pub file: Option<&'static str>,
    pub line: Option<u32>,
    /// A name in which `*` stands for any text.
    pub kernel: Option<&'static str>,
    /// The same for the name of a test. Only `simulate_cuda!` gives one.
    pub test: Option<&'static str>,
}

/// Every `allow` and `deny` of a test, as declared.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the fields are `allow` and `deny`")]
pub struct PolicyRules {
    pub allowed: &'static [AllowRule],
    pub denied: &'static [PolicyClass],
    pub denies_warnings: bool,
}

/// What an `allow` can know of a finding.
pub(crate) struct FindingFacts<'a> {
    pub kind: FindingKind,
    /// The file and the line of each frame, in a kernel or in host code.
    pub lines: Vec<(&'a str, u32)>,
    pub kernel_names: &'a [String],
    pub test: &'a str,
}

impl<'a> FindingFacts<'a> {
    /// For a finding in a kernel that goes by any of `kernel_names`.
    pub fn of(finding: &'a Finding, kernel_names: &'a [String]) -> Self {
        let frames = finding.sites.iter().flat_map(|site| &site.frames);
        Self {
            kind: finding.kind(),
            lines: frames.map(|frame| (&*frame.file, frame.line)).collect(),
            kernel_names,
            test: "",
        }
    }
}

/// A test's rules, with a record of which have been needed.
#[derive(Debug, Default)]
pub(crate) struct Policy {
    rules: PolicyRules,
    /// For each `allow`, whether anything has matched it.
    matched: Vec<AtomicBool>,
    has_launched_on_a_gpu: AtomicBool,
    has_launched_on_the_simulator: AtomicBool,
}

impl Policy {
    pub fn new(rules: PolicyRules) -> Self {
        Self {
            rules,
            matched: rules.allowed.iter().map(|_| false.into()).collect(),
            ..Self::default()
        }
    }

    /// Whether an `allow` covers a finding.
    pub fn allows_finding(&self, finding: &FindingFacts) -> bool {
        let covers = |rule: &AllowRule| {
            rule.covers_kernel(finding.kernel_names)
                && rule
                    .test
                    .is_none_or(|pattern| matches_pattern(pattern, finding.test))
                && (rule.file.is_none()
                    || finding
                        .lines
                        .iter()
                        .any(|&(file, line)| rule.covers_line(file, line)))
        };
        !finding.kind.is_fatal() && self.allows(PolicyClass::Finding(finding.kind), &covers)
    }

    /// Whether an `allow` covers a weak check at this place.
    pub fn allows_weak_check(&self, place: &Location) -> bool {
        self.allows(PolicyClass::WeakCheck, &|rule| {
            rule.covers_line(place.file(), place.line())
        })
    }

    /// Whether `class` is allowed with no `at` and no `kernel`.
    pub fn allows_everywhere(&self, class: PolicyClass) -> bool {
        let mut rules = self.rules.allowed.iter();
        rules.any(|rule| rule.class == class && !rule.is_narrow())
    }

    fn allows(&self, class: PolicyClass, covers: &dyn Fn(&AllowRule) -> bool) -> bool {
        let mut is_allowed = false;
        for (rule, matched) in self.rules.allowed.iter().zip(&self.matched) {
            if rule.class == class && covers(rule) {
                matched.store(true, Ordering::Relaxed);
                is_allowed = true;
            }
        }
        is_allowed
    }

    /// Whether an `allow` needs to know the names of a kernel.
    pub fn names_a_kernel(&self) -> bool {
        self.rules.allowed.iter().any(|rule| rule.kernel.is_some())
    }

    /// Whether a warning of `class` fails the test, unless it is allowed.
    pub fn denies(&self, class: PolicyClass) -> bool {
        self.rules.denies_warnings || self.rules.denied.contains(&class)
    }

    pub fn denies_warnings(&self) -> bool {
        self.rules.denies_warnings
    }

    pub fn note_launch(&self, is_simulated: bool) {
        let flag = if is_simulated {
            &self.has_launched_on_the_simulator
        } else {
            &self.has_launched_on_a_gpu
        };
        flag.store(true, Ordering::Relaxed);
    }

    /// Counts every `allow` as matched, for a test whose findings may be judged elsewhere.
    pub fn assume_matched(&self) {
        for matched in &self.matched {
            matched.store(true, Ordering::Relaxed);
        }
    }

    /// Each `allow` with an `at` or a `kernel` that nothing has matched.
    ///
    /// A GPU sees few findings and none of their lines, so a run there proves nothing about them.
    pub fn unmatched(&self) -> Vec<AllowRule> {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        let is_blind =
            is_set(&self.has_launched_on_a_gpu) && !is_set(&self.has_launched_on_the_simulator);
        let rules = self.rules.allowed.iter().zip(&self.matched);
        rules
            .filter(|(rule, matched)| rule.is_narrow() && !is_set(matched))
            .filter(|(rule, _)| !is_blind || rule.class == PolicyClass::WeakCheck)
            .map(|(rule, _)| *rule)
            .collect()
    }
}

impl AllowRule {
    fn is_narrow(&self) -> bool {
        self.file.is_some() || self.kernel.is_some()
    }

    fn covers_line(&self, file: &str, line: u32) -> bool {
        let is_the_file = |wanted: &str| {
            without_dots(&env::package_root().join(file)).ends_with(without_dots(wanted.as_ref()))
        };
        self.line.is_none_or(|wanted| wanted == line) && self.file.is_none_or(is_the_file)
    }

    fn covers_kernel(&self, names: &[String]) -> bool {
        self.kernel
            .is_none_or(|pattern| names.iter().any(|name| matches_pattern(pattern, name)))
    }
}

/// The rule as it was written, less its reason.
impl fmt::Display for AllowRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            PolicyClass::Finding(kind) => write!(f, "allow({}", kind.name())?,
            PolicyClass::WeakCheck => f.write_str("allow(weak_check")?,
        }
        if let Some(file) = self.file {
            let line = self.line.map(|line| format!(":{line}"));
            write!(f, ", at = \"{file}{}\"", line.unwrap_or_default())?;
        }
        if let Some(kernel) = self.kernel {
            write!(f, ", kernel = \"{kernel}\"")?;
        }
        f.write_str(", ..)")
    }
}

/// `path` with each `.` and `..` resolved by its text alone. A leading `..` is dropped.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// Whether `name` is `pattern` with some text in place of each `*`. Spaces count for nothing.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let mut escaped = String::new();
    for (index, literal) in pattern.replace(' ', "").split('*').enumerate() {
        // To `glob`, two stars in a row stand for folders.
        if index > 0 && !escaped.ends_with('*') {
            escaped.push('*');
        }
        escaped += &glob::Pattern::escape(literal);
    }
    glob::Pattern::new(&escaped).is_ok_and(|glob| glob.matches(&name.replace(' ', "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special_in_a_pattern() {
        for pattern in ["k<float[4],2>", "k<*, 2>", "**", "*float*", "k*"] {
            assert!(matches_pattern(pattern, "k<float [4], 2>"), "{pattern}");
        }
        for pattern in ["k", "?<*", "*float", "[k]*"] {
            assert!(!matches_pattern(pattern, "k<float [4], 2>"), "{pattern}");
        }
    }

    #[test]
    fn a_file_is_matched_by_the_end_of_its_path_in_whole_components() {
        let covers = |file| {
            let rule = AllowRule {
                class: PolicyClass::WeakCheck,
                file: Some(file),
                line: None,
                kernel: None,
                test: None,
            };
            rule.covers_line("/src/kernels/../include/max.cuh", 3)
        };
        for file in [
            "max.cuh",
            "./max.cuh",
            "../include/max.cuh",
            "/src/include/max.cuh",
        ] {
            assert!(covers(file), "{file}");
        }
        for file in ["x.cuh", "max", "kernels/max.cuh", "/include/max.cuh"] {
            assert!(!covers(file), "{file}");
        }
    }
}
