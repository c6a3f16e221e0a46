//! The PTX simulator of gputest.

mod finding;
pub mod float;

pub use finding::{Finding, FindingKind, Location, Site};
