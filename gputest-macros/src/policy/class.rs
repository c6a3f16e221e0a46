//! The names that `allow` and `deny` take.

use proc_macro2::Ident;

/// What a class does to a test that says nothing about it.
#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Warns,
    Fails,
    /// It also ends the launch, which leaves no result to check.
    EndsLaunch,
}

/// The one class that is about a check, and is no `FindingKind`.
pub const WEAK_CHECK: &str = "weak_check";

/// Each other name, in camel case, is a variant of `FindingKind`.
const CLASSES: &[(&str, Severity)] = &[
    ("out_of_bounds", Severity::Fails),
    ("misaligned", Severity::Fails),
    ("null_pointer", Severity::Fails),
    ("read_only_write", Severity::Fails),
    ("undefined", Severity::Fails),
    ("race", Severity::Fails),
    ("same_value_write", Severity::Warns),
    ("warp_synchronous", Severity::Warns),
    ("unfenced", Severity::Warns),
    ("undeclared_alignment", Severity::Warns),
    ("unawaited_copy", Severity::Warns),
    ("divergent_barrier", Severity::Fails),
    ("missing_lane", Severity::Fails),
    ("invalid_call", Severity::Fails),
    ("proxy_fence", Severity::Fails),
    ("pending_accumulator", Severity::Fails),
    ("exited_block", Severity::Fails),
    ("dependent_launch", Severity::Fails),
    ("deadlock", Severity::EndsLaunch),
    ("step_budget", Severity::EndsLaunch),
    ("stack_overflow", Severity::EndsLaunch),
    ("trap", Severity::EndsLaunch),
    ("assert", Severity::EndsLaunch),
    (WEAK_CHECK, Severity::Warns),
];

/// Gives `None` for a name that is no class.
pub fn severity(name: &Ident) -> Option<Severity> {
    let row = CLASSES.iter().find(|(known, _)| name == known);
    row.map(|&(_, severity)| severity)
}

/// The names of the classes with one of these severities, as a list for a message.
pub fn listed(severities: &[Severity]) -> String {
    let rows = CLASSES.iter().filter(|row| severities.contains(&row.1));
    let names: Vec<_> = rows.map(|(name, _)| format!("`{name}`")).collect();
    names.join(", ")
}
