//! Sets of addresses, which say what an operation has touched.

use std::ops::Range;

use crate::memory_model::Direction;

/// Some bytes of global memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ByteSet {
    /// In order. None is empty, and no two touch.
    runs: Vec<Range<u64>>,
}

/// The bytes that an operation has touched in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    /// Whether it wrote them.
    pub direction: Direction,
    /// Whether the accesses were atomic or volatile.
    pub is_strong: bool,
    /// Their addresses.
    pub bytes: ByteSet,
}

impl ByteSet {
    /// `height` rows of `width` bytes, of which each starts `pitch` bytes after the one before.
    #[must_use]
    pub fn rows(start: u64, width: u64, height: u64, pitch: u64) -> Self {
        let mut set = Self::default();
        for row in 0..height {
            set.push(start + row * pitch..start + row * pitch + width);
        }
        set
    }

    /// Adds a run that starts no earlier than the last.
    pub(crate) fn push(&mut self, run: Range<u64>) {
        match self.runs.last_mut() {
            _ if run.is_empty() => {}
            Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
            _ => self.runs.push(run),
        }
    }

    /// The highest address.
    #[must_use]
    pub fn last(&self) -> Option<u64> {
        Some(self.runs.last()?.end - 1)
    }

    /// Removes the runs that end after `address`, and gives them.
    #[must_use]
    pub fn split_off(&mut self, address: u64) -> Self {
        let index = self.runs.partition_point(|run| run.end <= address);
        Self {
            runs: self.runs.split_off(index),
        }
    }

    /// The first run of bytes that are in both sets.
    #[must_use]
    pub fn first_shared(&self, other: &Self) -> Option<Range<u64>> {
        if self.runs.len() > other.runs.len() {
            return other.first_shared(self);
        }
        self.runs.iter().find_map(|run| {
            let next = other.first_ending_after(run.start)?;
            (next.start < run.end).then(|| run.start.max(next.start)..run.end.min(next.end))
        })
    }

    /// Whether this has every byte of `other`.
    #[must_use]
    pub fn covers(&self, other: &Self) -> bool {
        other.runs.iter().all(|run| {
            self.first_ending_after(run.start)
                .is_some_and(|own| own.start <= run.start && run.end <= own.end)
        })
    }

    /// The lowest of some addresses that is in the set.
    pub(crate) fn first_among(&self, addresses: Range<u64>) -> Option<u64> {
        let run = self.first_ending_after(addresses.start)?;
        (run.start < addresses.end).then(|| run.start.max(addresses.start))
    }

    fn first_ending_after(&self, address: u64) -> Option<&Range<u64>> {
        let index = self.runs.partition_point(|run| run.end <= address);
        self.runs.get(index)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn set_of(bits: u32) -> ByteSet {
        let mut set = ByteSet::default();
        for byte in (0..32).filter(|byte| bits >> byte & 1 != 0) {
            set.push(byte..byte + 1);
        }
        set
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn sets_compare_as_their_masks_do(a: u32, b: u32, c: u32) {
            for (a, b) in [(a, b), (a & c, b & !c), (a, a & b), (a & b & c, c & !a | 1 << 31)] {
                let first = set_of(a).first_shared(&set_of(b)).map(|run| run.start as u32);
                prop_assert_eq!(first, (a & b != 0).then(|| (a & b).trailing_zeros()));
                prop_assert_eq!(set_of(a).covers(&set_of(b)), b & !a == 0);
            }
        }
    }
}
