//! A simulated GPU: its global memory and its loaded programs.

mod bits;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::{Finding, Launch, Outcome, Program, limits};
use bits::Bits;

/// A program that a [`Device`] has loaded, with variables of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(usize);

struct Allocation {
    words: Vec<u64>,
    len: usize,
    defined: Bits,
}

/// A simulated GPU.
///
/// A method that takes an address and a length panics unless they lie within one live allocation.
pub struct Device {
    sm: u32,
    allocations: BTreeMap<u64, Allocation>,
    next: u64,
    used: usize,
    modules: Vec<Arc<Program>>,
}

impl Device {
    /// A device of this architecture: 80 for `sm_80`.
    #[must_use]
    pub fn new(sm: u32) -> Self {
        Self { sm, allocations: BTreeMap::new(), next: 16, used: 0, modules: Vec::new() }
    }

    /// The architecture.
    #[must_use]
    pub fn sm(&self) -> u32 {
        self.sm
    }

    /// Allocates `len` undefined bytes, at an address that no other allocation has had.
    pub fn allocate(&mut self, len: usize) -> Result<u64> {
        let refusal = || Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {len} bytes"));
        if len > limits::MEMORY_BYTES - self.used {
            return Err(refusal());
        }
        let words = bytemuck::try_zeroed_vec(len.div_ceil(8)).map_err(|()| refusal())?;
        self.next += 1;
        self.used += len;
        self.allocations.insert(self.next, Allocation { words, len, defined: Bits::new(len) });
        Ok(self.next << 40 | 1 << 39)
    }

    /// Frees the allocation that starts at `address`.
    pub fn free(&mut self, address: u64) {
        self.used -= self.allocations.remove(&(address >> 40)).map_or(0, |allocation| allocation.len);
    }

    /// Copies bytes in, which defines them.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes_mut(address, bytes.len()).copy_from_slice(bytes);
    }

    /// The bytes at `address`. An allocation starts on an 8-byte boundary of the host's memory.
    #[must_use]
    pub fn bytes(&self, address: u64, len: usize) -> &[u8] {
        &bytemuck::cast_slice(&self.allocations[&(address >> 40)].words)[span(address, len)]
    }

    /// The bytes at `address`, to be filled: they count as defined from now on.
    pub fn bytes_mut(&mut self, address: u64, len: usize) -> &mut [u8] {
        let allocation = self.allocations.get_mut(&(address >> 40)).expect("a live allocation");
        allocation.defined.fill(span(address, len), true);
        &mut bytemuck::cast_slice_mut(&mut allocation.words)[span(address, len)]
    }

    /// Makes bytes count as never written, and leaves their values.
    pub fn forget(&mut self, address: u64, len: usize) {
        let allocation = self.allocations.get_mut(&(address >> 40)).expect("a live allocation");
        allocation.defined.fill(span(address, len), false);
    }

    /// The runs of undefined bytes, in order, as offsets from `address`.
    #[must_use]
    pub fn undefined(&self, address: u64, len: usize) -> Vec<Range<usize>> {
        let span = span(address, len);
        let runs = self.allocations[&(address >> 40)].defined.clear_runs(span.clone());
        runs.map(|run| run.start - span.start..run.end - span.start).collect()
    }

    /// Where the undefined byte that a kernel stored at `address` came from. `None` if nothing wrote it.
    #[must_use]
    pub fn explain(&self, _address: u64) -> Option<Finding> {
        None
    }

    /// Allocates and initialises a program's variables.
    pub fn load(&mut self, program: Arc<Program>) -> Result<ModuleId> {
        self.modules.push(program);
        Ok(ModuleId(self.modules.len() - 1))
    }

    /// The address and size of a module's variable.
    #[must_use]
    pub fn variable(&self, _module: ModuleId, _name: &str) -> Option<(u64, usize)> {
        None
    }

    /// Runs a kernel to its end, or to a fatal finding.
    pub fn launch(&mut self, _launch: &Launch<'_>) -> Result<Outcome> {
        Err(Error::unsupported("the interpreter is not written yet"))
    }
}

fn span(address: u64, len: usize) -> Range<usize> {
    let start = (address & ((1 << 39) - 1)) as usize;
    start..start + len
}
