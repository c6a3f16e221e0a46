//! How many blocks fit on a multiprocessor.

use gputest_sim::limits::{BLOCK_THREADS, MULTIPROCESSORS};

use super::device::card;
use super::module::max_threads;
use crate::call::{Call, Out, enter, give};
use crate::card::WARP_SIZE;
use crate::handle::Handle;
use crate::status::{INVALID_VALUE, Result, SUCCESS, Status, require};

/// The one flag is about caching, which does not change the answers.
const LAST_FLAGS: u32 = 1;

/// Gives the dynamic shared memory of a block of so many threads.
type SharedBytesFor = Option<extern "C" fn(i32) -> usize>;

functions![
    cuOccupancyMaxActiveBlocksPerMultiprocessor,
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    cuOccupancyMaxPotentialBlockSize,
    cuOccupancyMaxPotentialBlockSizeWithFlags,
    cuOccupancyAvailableDynamicSMemPerBlock,
];

fn active_blocks(
    call: &Call,
    function: Handle,
    threads: i32,
    dynamic_shared: usize,
) -> Result<i32> {
    let function = call.functions.get(function)?;
    require(threads > 0)?;
    if threads as usize > BLOCK_THREADS || dynamic_shared > function.max_dynamic_shared {
        return Ok(0);
    }
    Ok(card().resident_blocks(
        threads as usize,
        function.code.static_shared + dynamic_shared,
    ) as i32)
}

extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: Handle,
    threads: i32,
    dynamic_shared: usize,
) -> Status {
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks,
        function,
        threads,
        dynamic_shared,
        0,
    )
}

extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<i32>,
    function: Handle,
    threads: i32,
    dynamic_shared: usize,
    flags: u32,
) -> Status {
    enter(|call| {
        require(flags <= LAST_FLAGS)?;
        give(blocks, || {
            active_blocks(call, function, threads, dynamic_shared)
        })
    })
}

extern "C" fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: Handle,
    shared_bytes_for: SharedBytesFor,
    dynamic_shared: usize,
    limit: i32,
) -> Status {
    cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid,
        block,
        function,
        shared_bytes_for,
        dynamic_shared,
        limit,
        0,
    )
}

/// Gives the largest block among those that keep the most threads at work.
extern "C" fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<i32>,
    block: Out<i32>,
    function: Handle,
    shared_bytes_for: SharedBytesFor,
    dynamic_shared: usize,
    limit: i32,
    flags: u32,
) -> Status {
    let mut largest = 0;
    let status = enter(|call| {
        require(flags <= LAST_FLAGS && limit >= 0)?;
        let allowed = max_threads(&call.functions.get(function)?.code) as i32;
        largest = if limit == 0 {
            allowed
        } else {
            limit.min(allowed)
        };
        Ok(())
    });
    if status != SUCCESS {
        return status;
    }
    // The host code's function may call the driver, so it runs while that is unlocked.
    let candidates: Vec<_> = (WARP_SIZE as i32..largest)
        .step_by(WARP_SIZE)
        .chain([largest])
        .map(|threads| {
            (
                threads,
                shared_bytes_for.map_or(dynamic_shared, |bytes_for| bytes_for(threads)),
            )
        })
        .collect();
    enter(|call| {
        let mut best = (0, 0);
        for (threads, bytes) in candidates {
            let blocks = active_blocks(call, function, threads, bytes)?;
            if blocks > 0 && blocks * threads >= best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        give(grid, || Ok(best.0 * MULTIPROCESSORS as i32))?;
        give(block, || Ok(best.1))
    })
}

/// As NVIDIA's does, it leaves out the shared memory that the driver sets aside in each block.
extern "C" fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: Handle,
    blocks: i32,
    threads: i32,
) -> Status {
    enter(|call| {
        require(0 < blocks && blocks <= active_blocks(call, function, threads, 0)?)?;
        let function = &call.functions[function];
        let share = card().shared_bytes_per_multiprocessor() / blocks as usize;
        let dynamic = share
            .checked_sub(function.code.static_shared)
            .ok_or(INVALID_VALUE)?;
        give(bytes, || Ok(dynamic.min(function.max_dynamic_shared)))
    })
}
