//! The rows that operations read and write.

/// A row of a warp: one of the running function's, or one of the [`Input`]s that lie below every
/// frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reg(u32);

impl Reg {
    /// The bit that marks an input.
    const INPUT: u32 = 1 << 31;

    pub fn in_frame(row: usize) -> Self {
        Self(row as u32)
    }

    pub fn input(index: usize) -> Self {
        Self(index as u32 | Self::INPUT)
    }

    pub fn plus(self, rows: usize) -> Self {
        Self(self.0 + rows as u32)
    }

    /// The row in a warp whose current frame starts at `base`.
    #[inline(always)]
    pub fn row(self, base: usize) -> usize {
        // Adding the mark to an input carries it out of the word, which leaves the index.
        self.0.wrapping_add(if self.0 & Self::INPUT == 0 {
            base as u32
        } else {
            Self::INPUT
        }) as usize
    }
}

/// A row that is filled before a warp starts and never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Constant(u32),
    /// Up to four bytes of the kernel's parameters.
    Param {
        offset: usize,
        size: usize,
        signed: bool,
    },
    /// The high word of an address, as an offset from the module's first variable.
    ModuleAddress(u32),
    /// The address of a shared variable, plus an offset.
    SharedAddress {
        variable: usize,
        offset: i32,
    },
    /// `%tid`. This and the next three hold an axis, counted from 0 for x.
    ThreadIndex(usize),
    BlockSize(usize),
    BlockIndex(usize),
    GridSize(usize),
    /// `%clusterid`, `%nclusterid`, `%cluster_ctaid` and `%cluster_nctaid`, each with an axis.
    ClusterIndex(usize),
    GridClusters(usize),
    IndexInCluster(usize),
    ClusterSize(usize),
    /// `%cluster_ctarank` and `%cluster_nctarank`.
    Rank,
    ClusterBlocks,
    HasExplicitCluster,
    Lane,
    /// `%lanemask_*`: the lanes below, at and above a lane, as far as each is chosen.
    LaneMask {
        below: bool,
        at: bool,
        above: bool,
    },
    Warp,
    Multiprocessor,
    DynamicSharedBytes,
    TotalSharedBytes,
    AggregateSharedBytes,
    /// One word of the cooperative workspace's address, or zero in a plain launch.
    Workspace {
        high: bool,
    },
}
