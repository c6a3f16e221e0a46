//! Takes turns among blocks.
//!
//! A block runs alone until it ends. Only when blocks wait for global memory to change are more started beside them.

use super::block::{Block, Turn};
use super::{Grid, Halt, Run, invalid};
use crate::limits;

/// Blocks start in order but for a shuffle within runs of this many, as a look-back may rely on earlier ones running.
const SHUFFLED_BLOCKS: u32 = 16;

/// The finaliser of SplitMix64.
pub(super) fn mix(seed: u64, salt: u64) -> u64 {
    let mut bits = seed.wrapping_add(salt.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The `index`th of `len` items, in an order that `random` chooses.
pub(super) fn shuffled(index: u32, len: u32, random: u64) -> u32 {
    let index = if random >> 63 == 0 { index } else { len - 1 - index };
    (index + random as u32 % len) % len
}

fn block_to_start(grid: &Grid<'_>, ordinal: u32) -> u32 {
    let first = ordinal - ordinal % SHUFFLED_BLOCKS;
    let len = SHUFFLED_BLOCKS.min(grid.blocks - first);
    first + shuffled(ordinal - first, len, mix(grid.launch.seed, first.into()))
}

fn capacity(grid: &Grid<'_>) -> usize {
    let rows = grid.first_frame_row() + grid.executable.routines[0].rows;
    // Shared memory counts with its shadow.
    let bytes = grid.threads.next_multiple_of(32) * rows * 4 + grid.shared_bytes() * 7;
    (limits::RESIDENT_BYTES / bytes).clamp(1, limits::RESIDENT_BLOCKS)
}

pub(super) fn run(grid: &mut Grid<'_>) -> Run {
    let capacity = capacity(grid);
    if grid.launch.cooperative && grid.blocks as usize > capacity {
        let message = format!("a cooperative launch of this kernel may have {capacity} blocks, not {}", grid.blocks);
        return Err(Halt::Error(invalid(message).into()));
    }
    let (mut resident, mut spare) = (Vec::<Block>::new(), Vec::new());
    let (mut started, mut wanted, mut others_steps) = (0, 1, 0);

    while started < grid.blocks || !resident.is_empty() {
        while started < grid.blocks && resident.len() < wanted.min(capacity) {
            let mut block = spare.pop().map_or_else(|| Block::new(grid), Ok)?;
            block.start(grid, block_to_start(grid, started));
            resident.push(block);
            started += 1;
        }
        let (before, mut polled, mut index) = (resident.len(), false, 0);
        // The oldest block gets as many steps as all the others, so that it ends soon if it only seems to wait.
        let oldest_until = grid.steps + others_steps;
        others_steps = 0;
        while index < resident.len() {
            let steps = grid.steps;
            let turn = resident[index].take_turn(grid)?;
            if turn == Turn::Ended {
                spare.push(resident.remove(index));
                grid.deadline = grid.steps.saturating_add(grid.launch.max_steps);
                continue;
            }
            polled |= turn == Turn::Polled;
            if index > 0 {
                others_steps += grid.steps - steps;
            }
            index += usize::from(index > 0 || grid.steps >= oldest_until);
        }
        wanted = match (resident.len() < before, polled) {
            (true, _) => resident.len().max(1),
            (false, true) => before + 1 + before / 4,
            // It may be spinning on a plain load, and then another block will show the race.
            (false, false) => before.max(2),
        };
    }
    Ok(())
}
