//! The checks. They produce data, which `failure` turns into text and files.

#[doc(hidden)]
pub mod check_support;
mod compare;
mod failure;
mod layout;
mod norm;
mod operand;
mod padding;
mod permutation;
mod reader;
mod report;
mod rule;
mod scan;
mod screen;
mod tally;
#[cfg(test)]
mod tests;
mod tolerance;

pub(crate) use self::layout::{Extents, Strides};
pub use self::operand::Operand;
#[cfg(feature = "cudarc-019")]
pub(crate) use self::operand::{Piece, Pieces};
pub use self::report::{Report, max_abs, max_ulps, verify};
pub(crate) use self::rule::Rule;
pub(crate) use self::tally::Tally;
pub use self::tolerance::Tolerance;
use crate::error::{Error, ErrorKind};

/// The error of a check that makes no sense as written.
fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidCheck, message)
}
