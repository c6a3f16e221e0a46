//! The terms of PTX's memory model, in which instructions, events and findings describe an access.

/// The threads that a fence or an atomic access can synchronise with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// `.cta`.
    Block,
    /// `.cluster`.
    Cluster,
    /// `.gpu`, and also `.sys`, since the simulator has one device.
    Device,
}

/// Whether an access is weak or strong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strength {
    /// A plain load or store.
    Weak,
    /// `.volatile`.
    Volatile,
    /// `atom`, `red`, or a load or store that is `.relaxed`, `.acquire` or `.release`.
    Atomic(Scope),
}

/// Whether an access changes memory. An atomic read-modify-write counts as a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// It only reads.
    Read,
    /// It writes.
    Write,
}

/// The `.relaxed`, `.acquire`, `.release` or `.acq_rel` of an access or a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryOrder {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
}

impl MemoryOrder {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease)
    }
}

/// What a load does about its multiprocessor's cache, which other multiprocessors do not update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caching {
    Cached,
    /// `.cg` or `.cv`.
    Bypassed,
    /// `.nc` or `ldu`, which assume that nothing writes the bytes during the launch.
    NonCoherent,
}

/// A way to memory that does not see a thread's ordinary writes until a `fence.proxy` says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    /// The way of bulk copies and `wgmma` to shared memory.
    AsyncShared,
    /// The way of bulk copies to global memory.
    AsyncGlobal,
    /// The way of a tensor copy to its tensor map.
    TensorMap,
}

/// An access's place in the memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Semantics {
    pub strength: Strength,
    pub order: MemoryOrder,
    pub caching: Caching,
}

impl Semantics {
    pub const WEAK: Self = Self {
        strength: Strength::Weak,
        order: MemoryOrder::Relaxed,
        caching: Caching::Cached,
    };

    #[inline(always)]
    pub fn is_weak(self) -> bool {
        self.strength == Strength::Weak
    }
}
