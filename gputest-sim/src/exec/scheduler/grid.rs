//! Takes turns among clusters. In most launches, each block is one.

use super::cluster::{TurnEnd, take_turn};
use super::random::{mix, shuffled};
use crate::error::{Error, ErrorKind};
use crate::exec::halt::OrHalt;
use crate::exec::state::{Cluster, Grid, Plan, SHUFFLED_BLOCKS, Worker};
use crate::lanes::Row;
use crate::limits;
use crate::observe::Observer;

/// The host's bytes for one byte of shared memory: that byte, and up to six that observe it.
const HOST_BYTES_PER_SHARED_BYTE: usize = 7;
/// While clusters poll and none ends, their number grows by one in this many each round.
const GROWTH_DIVISOR: usize = 4;

/// Runs every block of the launch to its end.
pub(crate) fn run_grid<'a, O: Observer>(
    plan: &Plan<'a>,
    grid: &mut Grid<'a, O>,
    worker: &mut Worker,
) -> OrHalt {
    let cluster_blocks = plan.geometry.cluster_blocks as usize;
    let capacity = most_resident_blocks(plan).div_ceil(cluster_blocks);
    let clusters = plan.geometry.clusters;
    if plan.launch.cooperative && clusters as usize > capacity {
        let message = format!(
            "a cooperative launch of this kernel may have {} blocks, not {}",
            capacity * cluster_blocks,
            clusters as usize * cluster_blocks
        );
        return Err(Error::new(ErrorKind::InvalidLaunch, message).into());
    }
    let seed = plan.launch.seed;
    let mut unstarted = starting_order(clusters, seed).peekable();
    let mut resident = ResidentClusters {
        running: Vec::new(),
        ended: Vec::new(),
        younger_steps: 0,
    };
    let mut wanted = 1;
    while unstarted.peek().is_some() || !resident.running.is_empty() {
        let room = wanted.min(capacity).saturating_sub(resident.running.len());
        for index in unstarted.by_ref().take(room) {
            let mut cluster = match resident.ended.pop() {
                Some(cluster) => cluster,
                None => Cluster::new(plan, &mut grid.observer)?,
            };
            cluster.start(plan, &mut grid.observer, index, mix(!seed, index.into()));
            resident.running.push(cluster);
        }
        let round = resident.run_round(plan, grid, worker)?;
        let running = resident.running.len();
        wanted = match round {
            Round::SomeEnded => running.max(1),
            Round::SomePolled => running + 1 + running / GROWTH_DIVISOR,
            // It may be spinning on a plain load, and then another block will show the race.
            Round::AllBusy => running.max(2),
        };
    }
    Ok(())
}

fn starting_order(clusters: u32, seed: u64) -> impl Iterator<Item = u32> {
    (0..clusters)
        .step_by(SHUFFLED_BLOCKS as usize)
        .flat_map(move |first| {
            let count = SHUFFLED_BLOCKS.min(clusters - first);
            shuffled(count, mix(seed, first.into())).map(move |index| first + index)
        })
}

/// How many blocks fit in the host's memory at once.
fn most_resident_blocks(plan: &Plan) -> usize {
    let rows = plan.first_frame_row() + plan.executable.functions[0].rows;
    let register_bytes = plan.geometry.warps() * rows * size_of::<Row>();
    let block_bytes = register_bytes + plan.shared_bytes * HOST_BYTES_PER_SHARED_BYTE;
    (limits::RESIDENT_BYTES / block_bytes).clamp(1, limits::RESIDENT_BLOCKS)
}

/// The most hopeful thing that happened when each running cluster had its turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Round {
    AllBusy,
    SomePolled,
    SomeEnded,
}

struct ResidentClusters<O: Observer> {
    /// Oldest first.
    running: Vec<Cluster<O>>,
    /// Their memory serves those that start later.
    ended: Vec<Cluster<O>>,
    /// The steps that all but the oldest took in the last round.
    younger_steps: u64,
}

impl<O: Observer> ResidentClusters<O> {
    /// Gives each running cluster a turn.
    ///
    /// The oldest goes on until it has had as many steps as all the others had in the last round.
    /// So if it only seems to wait, it soon ends, however many have been started beside it.
    fn run_round<'a>(
        &mut self,
        plan: &Plan<'a>,
        grid: &mut Grid<'a, O>,
        worker: &mut Worker,
    ) -> OrHalt<Round> {
        let oldest_runs_until = worker.steps + std::mem::take(&mut self.younger_steps);
        let mut round = Round::AllBusy;
        let mut position = 0;
        while position < self.running.len() {
            let steps_before = worker.steps;
            match take_turn(plan, grid, worker, &mut self.running[position])? {
                TurnEnd::Ended => {
                    self.ended.push(self.running.remove(position));
                    worker.deadline = worker.steps.saturating_add(plan.launch.limits.max_steps);
                    round = Round::SomeEnded;
                    continue;
                }
                TurnEnd::Polled => round = round.max(Round::SomePolled),
                TurnEnd::Busy => {}
            }
            let is_oldest = position == 0;
            if !is_oldest {
                self.younger_steps += worker.steps - steps_before;
            }
            if !is_oldest || worker.steps >= oldest_runs_until {
                position += 1;
            }
        }
        Ok(round)
    }
}
