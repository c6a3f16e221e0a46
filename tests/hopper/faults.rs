//! The faults that kernels/hopper/pipeline.cu can be given, and what the simulator must say of each.

use gputest::FindingKind::{self, *};

pub struct Fault {
    /// The value of the kernel's `FAULT`.
    pub name: &'static str,
    /// The reports that it may get: a kind, and the comments that end the lines which it must name.
    /// There are several if the schedule decides what a wrong count or phase leads to.
    pub reports: &'static [(FindingKind, &'static [&'static str])],
    /// Whether it spoils an mbarrier's count or phase, and so must not run on a GPU.
    pub could_hang: bool,
}

const WAIT_FOR_EMPTY: &str = "The wait for an empty stage.";
const COUNT: &str = "The count of bytes.";
const LOAD_OF_A: &str = "The load of a.";
const LOAD_OF_B: &str = "The load of b.";
const WAIT_FOR_FULL: &str = "The wait for a full stage.";
const PRODUCT: &str = "The product.";
const RELEASE: &str = "The release.";
const WRITE: &str = "The write of the sums.";
const STORE: &str = "The store.";

/// Gives the table of faults to a macro.
macro_rules! with_faults {
    ($callback:ident) => {
        $callback! {
            NoProxyFence: [(ProxyFence, &[WRITE, STORE])], could_hang = false;
            TileRefilledUnderStore: [(Race, &[WRITE, STORE])], could_hang = false;
            StageRefilledUnderProduct: [(Race, &[LOAD_OF_A, LOAD_OF_B, PRODUCT])], could_hang = false;
            AccumulatorsReadEarly: [(PendingAccumulator, &[PRODUCT, WRITE])], could_hang = false;
            TooFewBytesExpected: [(Race, &[LOAD_OF_B, PRODUCT]), (Deadlock, &[COUNT])], could_hang = true;
            TooManyBytesExpected: [(Deadlock, &[COUNT, WAIT_FOR_FULL])], could_hang = true;
            PhaseNeverFlips: [(Race, &[PRODUCT]), (Deadlock, &[WAIT_FOR_FULL])], could_hang = true;
            PhaseOneAhead: [(Deadlock, &[WAIT_FOR_EMPTY])], could_hang = true;
            ExitBeforePeer: [(ExitedBlock, &[RELEASE])], could_hang = false;
            ExitUnderStore: [(UnawaitedCopy, &[STORE])], could_hang = false;
            NoWaitForPrerequisite: [(DependentLaunch, &[LOAD_OF_A])], could_hang = false;
        }
    };
}

macro_rules! list {
    ($($name:ident: $reports:expr, could_hang = $could_hang:literal;)*) => {
        pub const FAULTS: &[Fault] = &[$(Fault {
            name: stringify!($name),
            reports: &$reports,
            could_hang: $could_hang,
        },)*];
    };
}

with_faults!(list);
