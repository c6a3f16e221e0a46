//! What a test's function returned, whatever its type.

use std::fmt::Debug;
use std::ops::Deref;
use std::process::{ExitCode, Termination};

use crate::base::quiet;

/// How a test's function ended, if it did not panic.
pub struct BodyResult {
    /// What the test runner would make of the returned value.
    pub code: ExitCode,
    /// The text of the error, if the function returned one.
    pub error_text: Option<String>,
}

impl BodyResult {
    /// The result of a function that returns nothing.
    pub const SUCCESS: Self = Self {
        code: ExitCode::SUCCESS,
        error_text: None,
    };

    /// Prints a returned error as the test runner would, unless it is that of a trial.
    pub fn of(error_text: Option<String>, returned: impl Termination) -> Self {
        let code = match error_text {
            Some(_) if quiet::is_on() => ExitCode::FAILURE,
            _ => returned.report(),
        };
        Self { code, error_text }
    }
}

/// A returned value, on which generated code calls `error_text`.
///
/// A `Result` has that method itself. For any other type the call falls through `Deref` to
/// `NotAResult`.
pub struct Returned<T>(pub T);

/// What [`Returned`] falls back on.
pub struct NotAResult;

impl<T, E: Debug> Returned<Result<T, E>> {
    /// The error, as the test runner prints it.
    pub fn error_text(&self) -> Option<String> {
        self.0.as_ref().err().map(|error| format!("{error:?}"))
    }
}

impl NotAResult {
    /// Such a value has no text.
    pub fn error_text(&self) -> Option<String> {
        None
    }
}

impl<T> Deref for Returned<T> {
    type Target = NotAResult;

    fn deref(&self) -> &NotAResult {
        &NotAResult
    }
}
