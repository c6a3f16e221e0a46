//! One bit for each byte of a memory.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub(crate) struct Bits(Vec<u64>);

/// The words that `range` covers, each with the mask of its bits in the range.
fn words(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let end = if range.is_empty() { 0 } else { range.end.div_ceil(64) };
    (range.start / 64..end).map(move |word| {
        let below = range.start.saturating_sub(word * 64);
        let above = (word * 64 + 64).saturating_sub(range.end);
        (word, (!0 << below) & (!0 >> above))
    })
}

impl Bits {
    /// All clear.
    pub fn new(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)])
    }

    #[inline]
    pub fn fill(&mut self, range: Range<usize>, value: bool) {
        for (word, mask) in words(range) {
            self.0[word] = if value { self.0[word] | mask } else { self.0[word] & !mask };
        }
    }

    #[inline]
    pub fn all(&self, range: Range<usize>) -> bool {
        words(range).all(|(word, mask)| self.0[word] & mask == mask)
    }

    /// The clear bits among `len` that do not cross a multiple of 64, as a mask.
    #[inline]
    pub fn holes(&self, start: usize, len: usize) -> u32 {
        (!self.0[start / 64] >> (start % 64) & ((1 << len) - 1)) as u32
    }

    /// Sets the bits of a mask, which do not cross a multiple of 64.
    #[inline]
    pub fn set(&mut self, start: usize, mask: u32) {
        self.0[start / 64] |= u64::from(mask) << (start % 64);
    }

    fn find(&self, range: Range<usize>, value: bool) -> Option<usize> {
        words(range).find_map(|(word, mask)| {
            let hits = (if value { self.0[word] } else { !self.0[word] }) & mask;
            (hits != 0).then(|| word * 64 + hits.trailing_zeros() as usize)
        })
    }

    pub fn clear_runs(&self, mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = self.find(range.clone(), false)?;
            range.start = self.find(start..range.end, true).unwrap_or(range.end);
            Some(start..range.start)
        })
    }
}
