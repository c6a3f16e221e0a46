//! Bytes on their way from one place to another.

use std::ops::Range;

use crate::report::UndefinedStore;

/// What the host sees in place of undefined bytes, from any even address on. It is a NaN in every
/// float format of 16 bits or more.
const POISON: [u8; 2] = [0xf5, 0xff];

/// Fills `bytes`, which start at `offset` in their allocation, with poison.
pub(super) fn poison(bytes: &mut [u8], offset: usize) {
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = POISON[(offset + index) % POISON.len()];
    }
}

/// Whether an aligned word is still as [`poison`] left it.
pub(super) fn is_poison(word: u32) -> bool {
    word.to_le_bytes() == [POISON; 2].as_flattened()
}

/// A copy of some device memory, which knows what in it is undefined and why.
pub struct Contents {
    /// The undefined ones are poison.
    pub bytes: Vec<u8>,
    /// The runs of undefined bytes, in order.
    pub undefined: Vec<Range<usize>>,
    /// The parts of those runs that a kernel stored, each with the origin of its first byte.
    pub(super) stored: Vec<(Range<usize>, UndefinedStore)>,
}

impl Contents {
    /// Bytes from the host, of which those in `undefined` stand for no value.
    #[must_use]
    pub fn new(mut bytes: Vec<u8>, undefined: Vec<Range<usize>>) -> Self {
        for run in &undefined {
            poison(&mut bytes[run.clone()], run.start);
        }
        Self {
            bytes,
            undefined,
            stored: Vec::new(),
        }
    }

    /// The offset of the first undefined byte that a kernel stored.
    #[must_use]
    pub fn first_stored_undefined(&self) -> Option<usize> {
        Some(self.stored.first()?.0.start)
    }
}
