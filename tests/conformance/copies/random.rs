//! Random choices that depend only on a form's name, so that the record stays valid whatever other
//! forms there are and whatever `GPUTEST_SEED` is.

use std::ops::RangeInclusive;

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Stirs one more word into a hash.
pub fn mix(state: u64, word: u64) -> u64 {
    let product = (state ^ word).wrapping_add(1).wrapping_mul(GOLDEN_RATIO);
    product ^ product >> 32
}

pub struct Random(u64);

impl Random {
    pub fn named(name: &str) -> Self {
        Self(name.bytes().map(u64::from).fold(0, mix))
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_RATIO);
        mix(mix(self.0, 0), 0)
    }

    pub fn count(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.word() as usize % (range.end() - range.start() + 1)
    }

    pub fn signed(&mut self, range: RangeInclusive<i32>) -> i32 {
        range.start() + self.count(0..=(range.end() - range.start()) as usize) as i32
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.count(0..=choices.len() - 1)]
    }
}
