//! What is wrong with a kernel, as data. Only `wording` and `advice` turn it into sentences.

mod advice;
mod fault;
mod kind;
mod object;
mod site;
mod wording;

pub use fault::{
    Absence, AddressFault, AwaitedMbarrier, Fault, IllegalOperand, MissingWait, OverrunSide,
    RaceClass, ThreadRelation, UndefinedCause, Usage,
};
pub use kind::FindingKind;
pub use object::{Label, Object, ObjectOffset};
pub use site::{AccessKind, Location, Role, Site};

/// A fault, with its repeats folded into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// What went wrong the first time.
    pub fault: Fault,
    /// The instruction at fault, then the other access of a race or the origin of an undefined
    /// value.
    pub sites: Vec<Site>,
    /// How many times the fault happened.
    pub count: u64,
}

impl Finding {
    /// The class of fault.
    #[must_use]
    pub fn kind(&self) -> FindingKind {
        self.fault.kind()
    }
}
