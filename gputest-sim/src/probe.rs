//! How a tool sees and changes what every device of a process runs, for coverage and mutants.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::program::Program;

/// The tool's part in each load and launch.
pub trait Probe: Sync {
    /// The program to load in place of this one. It has the same kernels and variables.
    fn load(&self, program: Arc<Program>) -> Result<Arc<Program>>;

    /// The most that a launch's budget of steps may be.
    fn max_steps(&self) -> u64;

    /// Whether launches count their instructions. That keeps them off the fast path.
    fn is_counting(&self) -> bool;

    /// A launch has ended, however it did.
    fn count(&self, program: &Program, counts: &[Count], steps: u64);
}

/// How often each instruction on some lines of the PTX ran. Each thread counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count {
    /// Counted from 1.
    pub lines: RangeInclusive<u32>,
    /// The threads that came to it.
    pub reached: u64,
    /// Those for which its guard held, or for which a `selp` chose its first value.
    pub held: u64,
}

static PROBE: OnceLock<&dyn Probe> = OnceLock::new();

/// Gives the process its probe, unless it has one.
pub fn set_probe(probe: &'static dyn Probe) {
    PROBE.get_or_init(|| probe);
}

pub(crate) fn get() -> Option<&'static dyn Probe> {
    PROBE.get().copied()
}
