//! The runtime of gputest. Depend on `gputest`, which re-exports what is public here.

mod check;
mod context;
mod data;
mod element;
mod env;
mod error;
mod files;
mod harness;
mod table;

pub use check::*;
pub use data::*;
pub use element::*;
pub use error::{Error, ErrorKind};
pub use files::*;
pub use gputest_sim::FindingKind;
pub use harness::*;
pub use table::*;
