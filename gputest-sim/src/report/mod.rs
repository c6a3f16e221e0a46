//! Gathers a launch's findings, and keeps the tables that name their sites, objects and origins.

mod objects;
mod origins;
mod reporter;
mod sites;

pub(crate) use objects::{ObjectId, ObjectPosition, Objects};
pub(crate) use origins::{Cause, Origin, Origins, RecordId, Touch, UndefinedStore};
pub(crate) use reporter::{FindingId, FoldKey, Reporter};
pub(crate) use sites::{CallChain, CodePoint, SiteId, Thread};
