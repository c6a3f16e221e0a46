//! Work across the lanes of a row, which compilers do not vectorise dependably. Each has a plain twin.

use super::registers::{lanes_where, row_of};
use crate::lanes::Row;

/// The least and the greatest word of a row, and the bits that are set in any.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub min: u32,
    pub max: u32,
    pub any: u32,
}

macro_rules! dispatched {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(super) fn $name($($argument: $ty),*) -> $result {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the function needs AVX2 and nothing else, and the processor has it.
                return unsafe { avx2::$name($($argument),*) };
            }
            plain::$name($($argument),*)
        }
    )*};
}

dispatched! {
    fn extent(row: &Row) -> Extent;
    /// The mask of the lanes whose lowest bit is set.
    fn odd_lanes(row: &Row) -> u32;
    /// The word at each lane's offset, which is in bytes. Seven more words must follow each.
    fn gather(words: &[u32], offsets: &Row) -> Row;
}

/// Starts to bring the cache line of `words[index]` near, whether or not there is such a word.
#[inline(always)]
pub(super) fn prefetch(words: &[u32], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it takes any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(words.as_ptr().wrapping_add(index).cast());
    }
    let _ = (words, index);
}

mod plain {
    use super::{Extent, Row, lanes_where, row_of};

    #[inline(never)]
    pub fn extent(row: &Row) -> Extent {
        let words = || row.iter().copied();
        Extent { min: words().fold(!0, u32::min), max: words().fold(0, u32::max), any: words().fold(0, |a, b| a | b) }
    }

    #[inline(never)]
    pub fn odd_lanes(row: &Row) -> u32 {
        lanes_where(|lane| row[lane] & 1 != 0)
    }

    #[inline(never)]
    pub fn gather(words: &[u32], offsets: &Row) -> Row {
        row_of(|lane| words[offsets[lane] as usize / 4])
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::must_cast as cast;

    use super::{Extent, Row};

    macro_rules! reduce {
        ($operation:ident, $quarters:expr) => {{
            let [a, b, c, d] = $quarters;
            let eight = $operation($operation(a, b), $operation(c, d));
            let four = $operation(eight, _mm256_permute2x128_si256::<1>(eight, eight));
            let two = $operation(four, _mm256_shuffle_epi32::<0b1110>(four));
            _mm256_cvtsi256_si32($operation(two, _mm256_shuffle_epi32::<1>(two))) as u32
        }};
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn extent(row: &Row) -> Extent {
        let row: [__m256i; 4] = cast(*row);
        let any = reduce!(_mm256_or_si256, row);
        Extent { min: reduce!(_mm256_min_epu32, row), max: reduce!(_mm256_max_epu32, row), any }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn odd_lanes(row: &Row) -> u32 {
        let [a, b, c, d]: [__m256i; 4] = cast(*row);
        let mask = |eight| _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32::<31>(eight))) as u32;
        mask(a) | mask(b) << 8 | mask(c) << 16 | mask(d) << 24
    }

    /// Eight lanes that read within eight neighbouring words, as in a tile's row or a broadcast, take one load.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn gather(words: &[u32], offsets: &Row) -> Row {
        let [a, b, c, d]: [__m256i; 4] = cast(*offsets);
        let distances = |eight| _mm256_sub_epi32(eight, _mm256_broadcastd_epi32(_mm256_castsi256_si128(eight)));
        let spread =
            _mm256_or_si256(_mm256_or_si256(distances(a), distances(b)), _mm256_or_si256(distances(c), distances(d)));
        if _mm256_movemask_epi8(_mm256_cmpeq_epi32(_mm256_srli_epi32::<5>(spread), _mm256_setzero_si256())) != -1 {
            return super::plain::gather(words, offsets);
        }
        let load = |eight| {
            let first = _mm256_cvtsi256_si32(eight) as u32 as usize / 4;
            let window: [u32; 8] = *words[first..].first_chunk().expect("eight words");
            _mm256_permutevar8x32_epi32(cast(window), _mm256_srli_epi32::<2>(distances(eight)))
        };
        cast([load(a), load(b), load(c), load(d)])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn vector_code_agrees_with_plain_code(row: [u32; 32], start in 0..50_u32, spread in 1..12_u32) {
            prop_assert_eq!(extent(&row), plain::extent(&row));
            prop_assert_eq!(odd_lanes(&row), plain::odd_lanes(&row));
            let words: Vec<u32> = (100..170).collect();
            let offsets = row_of(|lane| 4 * (start + if lane % 8 == 0 { 0 } else { row[lane] % spread }));
            prop_assert_eq!(gather(&words, &offsets), plain::gather(&words, &offsets));
        }
    }
}
