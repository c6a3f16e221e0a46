//! A block in progress.

use super::barrier::Arrivals;
use super::plan::Plan;
use super::warp::Warp;
use crate::address::{self, WindowOffset};
use crate::flow::InputValues;
use crate::limits;
use crate::mask::{BarrierMask, LaneMask};
use crate::syntax::Space;

/// What a block's warps share, apart from what the whole cluster can reach.
pub(crate) struct BlockState {
    /// Its [index](crate::geometry) in the grid.
    pub index: u32,
    /// In its cluster.
    pub rank: usize,
    /// The index in the cluster of its first shared store.
    pub first_store: usize,
    /// The top bits of its shared addresses.
    address_bits: u32,
    pub barriers: Box<[Arrivals; limits::BARRIERS]>,
    /// The barriers that some warp has come to.
    pub barriers_in_use: BarrierMask,
    /// For each warp, how many groups of `wgmma` it has committed. It is empty until one does.
    pub committed_products: Vec<u64>,
    /// The registers for each lane that warps have given back with `setmaxnreg`.
    pub spare_registers: u32,
}

impl BlockState {
    /// The index in the cluster of the store that a shared address points into, and its offset there.
    #[inline(always)]
    pub fn shared_store(&self, plan: &Plan, address: u64, space: Space) -> Option<(usize, i64)> {
        let variables = plan.shared_sizes.len();
        let (address_bits, first_store) = match space {
            Space::Shared => (self.address_bits, self.first_store),
            _ => {
                let rank = plan.shared_layout.rank(address as u32);
                (
                    plan.shared_layout.in_block(rank, 0),
                    (rank as usize).wrapping_mul(variables),
                )
            }
        };
        // An address in another block keeps some top bits, and so its window is past every variable.
        let WindowOffset { window, offset } = address::window(address ^ u64::from(address_bits));
        (window < variables).then(|| (first_store.wrapping_add(window), offset))
    }
}

pub(crate) struct Block {
    pub state: BlockState,
    pub warps: Vec<Warp>,
    /// How many warps had not exited at the end of the last warp's turn.
    pub live_warps: usize,
}

impl Block {
    pub fn new(plan: &Plan, rank: usize) -> Self {
        let warps = 0..plan.geometry.warps();
        let state = BlockState {
            index: 0,
            rank,
            first_store: rank * plan.shared_sizes.len(),
            address_bits: plan.shared_layout.in_block(rank as u32, 0),
            barriers: Box::default(),
            barriers_in_use: BarrierMask::NONE,
            committed_products: Vec::new(),
            spare_registers: 0,
        };
        Self {
            state,
            warps: warps.map(|index| Warp::new(plan, index)).collect(),
            live_warps: 0,
        }
    }

    /// Readies a new block, or one that has ended, to run in the grid's `cluster`th cluster.
    pub fn start(&mut self, plan: &Plan, cluster: u32) {
        self.live_warps = self.warps.len();
        let state = &mut self.state;
        state.index = plan.geometry.block_index(cluster, state.rank);
        state.committed_products.clear();
        state.spare_registers = 0;
        for number in std::mem::take(&mut state.barriers_in_use) {
            state.barriers[number] = Arrivals::default();
        }
        for (row, &input) in plan.executable.inputs.iter().enumerate() {
            if plan.varies_by_block(input) {
                let value = plan.input(input, state.index, 0);
                for warp in &mut self.warps {
                    warp.registers.set(row, &value, LaneMask::ALL);
                }
            }
        }
        for warp in &mut self.warps {
            warp.start(plan);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.live_warps == 0
    }
}
