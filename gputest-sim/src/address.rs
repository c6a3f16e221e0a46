//! The made-up address space, in which an address names what it points into.
//!
//! The top 24 bits of a generic address are a [`Slot`]. Each allocation has a slot of its own and
//! starts in the middle of it. Shared and local memory have one slot each, divided into a window
//! for each variable. So an overrun lands in no other allocation or variable.
//!
//! Memory that is mapped from the host is the exception. The host has too few slots to give each
//! allocation one, so they share [`MAPPED_ADDRESSES`], with a gap between each two.

use std::ops::Range;

use crate::syntax::{Declaration, Space, StorageClass};

const SLOT_SHIFT: u32 = 40;
const WINDOW_SHIFT: u32 = 20;
/// Where a variable starts in its window.
const WINDOW_START: u64 = 1 << 18;
/// The addresses of functions lie this many bytes apart.
const FUNCTION_STRIDE: u64 = 16;
/// A global address within this many bytes of zero is taken for a null pointer plus an offset.
const NULL_REACH: u64 = 1 << 36;

/// Where memory that is mapped from the host must lie. Linux puts nothing there by itself.
pub const MAPPED_ADDRESSES: Range<u64> = Slot(8).base()..Slot(Slot::FIRST_ALLOCATION).base();
/// The least distance between two mapped allocations. Each counts the nearer half as its overrun.
pub const MAPPED_GAP: u64 = 2 << 20;

/// Shared addresses have 32 bits, and the first and last windows are the null pointer's.
pub(crate) const SHARED_WINDOWS: usize = (1 << (u32::BITS - WINDOW_SHIFT)) - 2;

/// The top bits of a generic address, which say what it points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(u64);

impl Slot {
    pub const SHARED: Self = Self(1);
    pub const LOCAL: Self = Self(2);
    pub const PARAMS: Self = Self(3);
    const FUNCTIONS: Self = Self(4);
    /// The memory that the driver gives a cooperative launch.
    pub const WORKSPACE: Self = Self(5);
    const FIRST_ALLOCATION: u64 = 16;
    /// The slots from here on are in constant memory.
    const FIRST_CONSTANT: u64 = 1 << 23;
    /// How many allocations a device can make.
    pub const ALLOCATIONS: usize = (Self::FIRST_CONSTANT - Self::FIRST_ALLOCATION) as usize;
    /// Stands for a module's first slot while its code is decoded, since it is not yet known.
    pub const RELATIVE: Self = Self(0);

    #[inline(always)]
    pub const fn of(address: u64) -> Self {
        Self(address >> SLOT_SHIFT)
    }

    /// Stands for the slot of the mapped allocation that starts at `address`. No address has it.
    pub const fn of_mapped(address: u64) -> Self {
        Self(address)
    }

    /// Whether it holds what the driver gives each launch.
    pub fn is_per_launch(self) -> bool {
        self == Self::PARAMS || self == Self::WORKSPACE
    }

    /// The slot of a device's `index`th allocation.
    pub const fn of_allocation(index: usize) -> Self {
        Self(Self::FIRST_ALLOCATION + index as u64)
    }

    /// The slot of a module's `index`th variable, where this is the module's first slot.
    pub fn of_variable(self, index: usize, variable: &Declaration) -> Self {
        let is_constant = variable.storage == StorageClass::Memory(Space::Const);
        Self(self.0 + index as u64 + if is_constant { Self::FIRST_CONSTANT } else { 0 })
    }

    /// The first byte of a module's `index`th variable, where this is the module's first slot.
    pub fn variable_address(self, index: usize, variable: &Declaration) -> u64 {
        self.of_variable(index, variable).start() + skew(variable.offset) as u64
    }

    pub const fn is_constant(self) -> bool {
        self.0 >= Self::FIRST_CONSTANT
    }

    /// The slot's lowest address. Adding it makes a shared or local address generic.
    #[inline(always)]
    pub const fn base(self) -> u64 {
        self.0 << SLOT_SHIFT
    }

    /// The upper 32 bits of [`Self::base`].
    #[inline(always)]
    pub const fn high_word(self) -> u32 {
        (self.base() >> u32::BITS) as u32
    }

    /// The first byte of the slot's allocation.
    #[inline(always)]
    pub const fn start(self) -> u64 {
        self.base() | 1 << (SLOT_SHIFT - 1)
    }
}

/// How far an address lies from the first byte of its allocation.
#[inline(always)]
pub(crate) const fn offset(address: u64) -> i64 {
    address.wrapping_sub(Slot::of(address).start()) as i64
}

/// The address, within its own space, of the shared or local variable in a window.
pub(crate) const fn variable(window: usize) -> u64 {
    (window as u64 + 1) << WINDOW_SHIFT | WINDOW_START
}

/// How far past the start of its window or slot a variable starts, if a GPU puts it at `offset`
/// among its neighbours. It is then as aligned as it is there, for any access up to 16 bytes.
pub(crate) const fn skew(offset: usize) -> usize {
    offset % 16
}

/// A shared or local address, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WindowOffset {
    /// The index of the variable. For a null pointer it is past every variable.
    pub window: usize,
    /// From the start of the variable's store, which is its [`skew`] before its first byte.
    pub offset: i64,
}

#[inline(always)]
const fn within_slot(address: u64) -> u64 {
    address % (1 << SLOT_SHIFT)
}

#[inline(always)]
pub(crate) const fn window(address: u64) -> WindowOffset {
    WindowOffset {
        window: ((within_slot(address) >> WINDOW_SHIFT) as usize).wrapping_sub(1),
        offset: (address % (1 << WINDOW_SHIFT)) as i64 - WINDOW_START as i64,
    }
}

/// How a 32-bit shared address is divided between a block of a cluster and a window in that block.
///
/// The block's rank takes the top bits, as many as the cluster's size needs. A cluster of one block
/// needs none, and leaves them all to its variables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedLayout {
    rank_shift: u32,
}

impl SharedLayout {
    /// The decoded forms of `mapa` and `getctarank` call this, so it takes any bits.
    #[inline(always)]
    pub fn new(cluster_blocks: u32) -> Self {
        Self {
            rank_shift: cluster_blocks.wrapping_sub(1).leading_zeros(),
        }
    }

    /// How many variables a block can have.
    pub fn windows(self) -> usize {
        (1 << (self.rank_shift - WINDOW_SHIFT)) - 2
    }

    /// The rank of the block that a shared address points into.
    #[inline(always)]
    pub fn rank(self, address: u32) -> u32 {
        address.unbounded_shr(self.rank_shift)
    }

    /// The address of the same byte in the block of this rank.
    #[inline(always)]
    pub fn in_block(self, rank: u32, address: u32) -> u32 {
        address ^ (rank ^ self.rank(address)).unbounded_shl(self.rank_shift)
    }
}

/// What `mapa` gives for a rank that the cluster lacks. It is in no variable of any block.
pub(crate) const NO_BLOCK: u32 = u32::MAX << WINDOW_SHIFT | WINDOW_START as u32;

/// Whether a shared address was made from [`NO_BLOCK`].
pub(crate) fn is_in_no_block(address: u64) -> bool {
    (address as u32).abs_diff(NO_BLOCK) < WINDOW_START as u32
}

/// The address of a module's `index`th function.
pub(crate) const fn function(index: usize) -> u64 {
    Slot::FUNCTIONS.base() | ((index as u64 + 1) * FUNCTION_STRIDE)
}

/// The space that a generic address lies in.
pub(crate) fn space(address: u64) -> Space {
    match Slot::of(address) {
        Slot::SHARED => Space::Shared,
        Slot::LOCAL => Space::Local,
        Slot::PARAMS => Space::Param,
        slot if slot.is_constant() => Space::Const,
        _ => Space::Global,
    }
}

/// Whether a generic address looks like a null pointer plus an offset.
pub(crate) fn is_near_null(address: u64) -> bool {
    match Slot::of(address) {
        Slot::SHARED | Slot::LOCAL => within_slot(address) >> WINDOW_SHIFT == 0,
        _ => address.cast_signed().unsigned_abs() < NULL_REACH,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_address_gives_its_top_bits_to_a_rank_only_in_a_cluster() {
        let last = variable(SHARED_WINDOWS - 1) as u32;
        assert_eq!(SharedLayout::new(1).rank(last), 0);
        assert_eq!(SharedLayout::new(1).in_block(0, last), last);

        let cluster = SharedLayout::new(16);
        let in_block_13 = 13 << 28 | variable(5) as u32;
        assert_eq!(cluster.rank(in_block_13), 13);
        assert_eq!(
            cluster.in_block(2, in_block_13),
            2 << 28 | variable(5) as u32
        );
    }
}
