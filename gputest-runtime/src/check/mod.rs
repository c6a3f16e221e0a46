//! The checks. They produce data, which `failure` turns into text and files.

mod baseline;
#[doc(hidden)]
pub mod check_support;
mod compare;
mod extremes;
mod failure;
mod layout;
mod number;
mod operand;
mod padding;
mod poison;
mod report;
mod table;
#[cfg(test)]
mod tests;
mod tolerance;
mod weakness;

pub use self::extremes::{max_abs, max_ulps};
pub use self::operand::Operand;
#[cfg(feature = "cudarc-019")]
pub(crate) use self::operand::Piece;
#[cfg(any(feature = "cudarc-019", feature = "ndarray-017"))]
pub(crate) use self::operand::Pieces;
pub use self::report::{Report, verify};
pub use self::table::{AccuracyTable, ToleranceTable};
pub use self::tolerance::Tolerance;
