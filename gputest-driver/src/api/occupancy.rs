//! How many blocks fit on a multiprocessor, and how many clusters on the card.

use gputest_sim::CardLimits;
use gputest_sim::limits::{BLOCK_THREADS, MULTIPROCESSORS};

use super::cluster;
use super::device::card;
use super::launch_config::LaunchConfig;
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
    cuOccupancyMaxActiveClusters,
    cuOccupancyMaxPotentialClusterSize,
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
    let threads = threads as usize;
    let resident = card().resident_blocks(threads, function.code.static_shared + dynamic_shared);
    let with_registers = CardLimits::threads_with(function.code.registers) as usize;
    Ok(resident.min(with_registers / threads.next_multiple_of(WARP_SIZE)) as i32)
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

pub(super) extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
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
pub(super) extern "C" fn cuOccupancyAvailableDynamicSMemPerBlock(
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

/// What a launch would make of the card.
struct ClusterFit {
    blocks_per_multiprocessor: u32,
    cluster: Option<[u32; 3]>,
}

/// As NVIDIA's driver does, it holds the configuration to the rules of a launch, even where the
/// question is about another cluster.
fn cluster_fit(call: &Call, function: Handle, config: Option<&LaunchConfig>) -> Result<ClusterFit> {
    let settings = call.functions.get(function).map_err(|_| INVALID_VALUE)?;
    let config = config.ok_or(INVALID_VALUE)?;
    let shape = config.shape;
    let given = config.attributes()?.cluster;
    require(!shape.grid.contains(&0))?;
    let threads = shape.block.into_iter().fold(1, u32::saturating_mul);
    let threads = threads.try_into().unwrap_or(i32::MAX);
    let blocks = active_blocks(call, function, threads, shape.shared_bytes as usize)?;
    Ok(ClusterFit {
        blocks_per_multiprocessor: blocks as u32,
        cluster: cluster::resolve(settings, given, shape.grid)?,
    })
}

pub(super) extern "C" fn cuOccupancyMaxActiveClusters(
    clusters: Out<i32>,
    function: Handle,
    config: Option<&LaunchConfig>,
) -> Status {
    enter(|call| {
        let fit = cluster_fit(call, function, config)?;
        let blocks = fit.blocks_per_multiprocessor * MULTIPROCESSORS;
        let count = match fit.cluster {
            // The card has few multiprocessors, and still runs every cluster that a real one does.
            Some([x, y, z]) if blocks > 0 => (blocks / (x * y * z)).max(1),
            _ => 0,
        };
        give(clusters, || Ok(count as i32))
    })
}

/// NVIDIA's gives the card's limit even for a kernel that requires or allows a smaller cluster.
pub(super) extern "C" fn cuOccupancyMaxPotentialClusterSize(
    blocks: Out<i32>,
    function: Handle,
    config: Option<&LaunchConfig>,
) -> Status {
    enter(|call| {
        let most = match cluster_fit(call, function, config)?.blocks_per_multiprocessor {
            0 => 0,
            _ => cluster::most_blocks(&call.functions[function]),
        };
        give(blocks, || Ok(most as i32))
    })
}
