//! The fault detectors. They observe accesses and synchronisation, and know nothing of instructions.

mod clock;
mod order;
mod origin;
mod race;
mod read_log;
mod report;
mod shadow;
mod stamp;

pub(crate) use order::{Order, Releases, View};
pub(crate) use origin::{Cause, Origin, Sources, Taint, bits_of};
pub(crate) use race::{Access, Conflict, Evidence, Reading, Tracker, WarpRun};
pub(crate) use read_log::ReadLog;
pub(crate) use report::{Key, Object, Reporter, SiteId, Subject, Thread, Trace};
pub(crate) use shadow::Shadow;
pub(crate) use stamp::{Kind, Layout};
