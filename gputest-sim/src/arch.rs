//! CUDA architectures, and the limits of their cards.

use std::fmt;

use crate::lanes::LANES;
use crate::limits::{CLUSTER_BLOCKS, PORTABLE_CLUSTER_BLOCKS, RESERVED_SHARED_BYTES};

/// A CUDA architecture, which displays as `sm_80` or `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    sm: u32,
    features: Features,
}

/// Which of a card's instructions an architecture includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Features {
    /// Those that every later card has too.
    Baseline,
    /// Also those of the card's family, as in `sm_100f`.
    Family,
    /// Also those of this card alone, as in `sm_90a`.
    Specific,
}

impl Features {
    fn suffix(self) -> &'static str {
        match self {
            Self::Baseline => "",
            Self::Family => "f",
            Self::Specific => "a",
        }
    }
}

impl Arch {
    /// The baseline architecture of a compute capability: `Arch::new(80)` is `sm_80`.
    #[must_use]
    pub const fn new(sm: u32) -> Self {
        Self {
            sm,
            features: Features::Baseline,
        }
    }

    /// Reads what follows `sm_` or `compute_` in an architecture's name, such as `80` or `90a`.
    #[must_use]
    pub fn from_version(version: &str) -> Option<Self> {
        let all = [Features::Baseline, Features::Family, Features::Specific];
        all.into_iter().find_map(|features| {
            let sm = version.strip_suffix(features.suffix())?.parse().ok()?;
            (sm != 0).then_some(Self { sm, features })
        })
    }

    /// What follows `sm_` or `compute_` in its name.
    #[must_use]
    pub fn version(self) -> String {
        format!("{}{}", self.sm, self.features.suffix())
    }

    /// The compute capability: 90 for both `sm_90` and `sm_90a`.
    #[must_use]
    pub const fn sm(self) -> u32 {
        self.sm
    }

    /// The architecture without its suffix, which is how a card is named.
    #[must_use]
    pub const fn card(self) -> Self {
        Self::new(self.sm)
    }

    /// Whether PTX for this architecture loads on a card.
    #[must_use]
    pub fn runs_on(self, card: Self) -> bool {
        match self.features {
            Features::Baseline => self.sm <= card.sm,
            Features::Family => self.sm <= card.sm && self.sm / 10 == card.sm / 10,
            Features::Specific => self.sm == card.sm,
        }
    }

    /// The limits of its cards. An architecture that is not listed gets those of sm_120.
    #[must_use]
    pub const fn limits(self) -> CardLimits {
        let (shared_kib, threads, blocks, cluster_blocks) = match self.sm {
            ..75 => (96, 2048, 32, 0),
            75 => (64, 1024, 16, 0),
            80 => (163, 2048, 32, 0),
            86 => (99, 1536, 16, 0),
            87 => (163, 1536, 16, 0),
            89 => (99, 1536, 24, 0),
            90 | 100 | 103 => (227, 2048, 32, CLUSTER_BLOCKS),
            110 => (227, 1536, 24, PORTABLE_CLUSTER_BLOCKS),
            _ => (99, 1536, 24, PORTABLE_CLUSTER_BLOCKS),
        };
        let (reserved_shared_bytes, shared_granule) = match self.sm {
            ..80 => (0, 256),
            _ => (RESERVED_SHARED_BYTES, 128),
        };
        CardLimits {
            shared_bytes: shared_kib << 10,
            reserved_shared_bytes,
            shared_granule,
            resident_threads: threads,
            resident_blocks: blocks,
            cluster_blocks,
        }
    }

    /// The most shared memory that a block can opt into, in bytes.
    #[must_use]
    pub const fn max_shared_bytes(self) -> usize {
        self.limits().shared_bytes
    }
}

/// The limits that differ between cards, as the CUDA programming guide and `cuda_occupancy.h` give
/// them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CardLimits {
    /// The most shared memory that a block can opt into.
    pub shared_bytes: usize,
    /// The shared memory that the driver adds to each block.
    pub reserved_shared_bytes: usize,
    /// A block gets its shared memory in multiples of this many bytes.
    pub shared_granule: usize,
    /// The threads that one multiprocessor holds at once.
    pub resident_threads: usize,
    /// The blocks that one multiprocessor holds at once.
    pub resident_blocks: usize,
    /// The blocks of a cluster, for a kernel that opts in to all. It is 0 on a card with no clusters.
    pub cluster_blocks: u32,
}

impl CardLimits {
    /// The registers of a multiprocessor, all of which one block may have.
    pub const REGISTERS: u32 = 64 << 10;

    /// The most threads that a multiprocessor has registers for, when each takes this many.
    ///
    /// Its registers are in four equal parts. A warp lives in one of those, and gets eight for each of
    /// its threads at a time.
    #[must_use]
    pub const fn threads_with(registers: u32) -> u32 {
        const PARTS: u32 = 4;
        const GRANULE: u32 = 8;
        let of_warp = LANES as u32 * registers.next_multiple_of(GRANULE);
        match (Self::REGISTERS / PARTS).checked_div(of_warp) {
            Some(warps) => warps * PARTS * LANES as u32,
            None => u32::MAX,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.version())
    }
}

#[cfg(test)]
mod tests {
    use super::Arch;

    #[test]
    fn a_version_keeps_its_suffix() {
        for (version, sm) in [("80", 80), ("90a", 90), ("100f", 100)] {
            let arch = Arch::from_version(version).unwrap();
            assert_eq!((arch.sm(), arch.to_string()), (sm, format!("sm_{version}")));
        }
        assert_ne!(Arch::from_version("90a"), Some(Arch::new(90)));
    }

    #[test]
    fn a_suffix_narrows_the_cards_that_load_the_ptx() {
        let cards = |version| {
            let arch = Arch::from_version(version).unwrap();
            let all = [89, 90, 100, 103, 120].into_iter();
            Vec::from_iter(all.filter(|&sm| arch.runs_on(Arch::new(sm))))
        };
        assert_eq!(cards("90"), [90, 100, 103, 120]);
        assert_eq!(cards("90a"), [90]);
        assert_eq!(cards("100f"), [100, 103]);
    }

    #[test]
    fn other_text_is_no_version() {
        for text in ["", "a", "0", "90b", "90aa", "sm_90", "unified"] {
            assert_eq!(Arch::from_version(text), None, "{text}");
        }
    }
}
