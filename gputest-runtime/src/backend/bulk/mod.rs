//! What a back end does to whole buffers without moving them to the host.

use crate::data::{Poison, Uniform};
use crate::error::Result;

/// The contents of a new buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fill {
    Zeros,
    Poison(Poison),
    Uniform(Uniform),
}

impl Fill {
    /// Writes the contents on the host, from the start of the buffer.
    pub(crate) fn write(&self, bytes: &mut [u8]) {
        match self {
            Self::Zeros => bytes.fill(0),
            Self::Poison(poison) => poison.write(0, bytes),
            Self::Uniform(draw) => draw.write(bytes),
        }
    }
}

pub(crate) trait Bulk {
    /// Fills a whole allocation of `len` bytes, which starts at a multiple of 16. The work may only be queued.
    fn fill(&self, address: u64, len: usize, fill: &Fill) -> Result<()>;
}
