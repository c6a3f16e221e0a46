//! All that is fixed before a launch starts.

use crate::address::{self, SharedLayout, Slot, WindowOffset};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::InputValues;
use crate::ir::{Executable, Input, Reg, SharedVariable};
use crate::lanes::{LANES, Row, extend, row_of};
use crate::launch::{Geometry, Launch, Reach};
use crate::limits::{self, RESERVED_SHARED_BYTES};
use crate::mask::LaneMask;
use crate::mode::Mode;
use crate::program::Program;

/// Rows after the inputs, through which an instruction passes what it moves from memory to memory.
const SCRATCH_ROWS: usize = 8;

/// A GPU gives a block its shared memory in multiples of this many bytes.
const SHARED_GRANULE: usize = 128;

/// Blocks start in order, except that they are shuffled within runs of this many. A look-back may
/// rely on earlier blocks running.
pub(crate) const SHUFFLED_BLOCKS: u32 = 16;

pub(crate) struct Plan<'a> {
    pub executable: &'a Executable,
    pub launch: &'a Launch<'a>,
    pub mode: Mode,
    pub reach: Reach,
    pub geometry: Geometry,
    /// The bytes of the launch's parameters that the kernel declares.
    pub params: &'a [u8],
    /// The size of each shared variable's store, the dynamic one included.
    pub shared_sizes: Vec<usize>,
    /// A block's static and dynamic shared memory, whether or not the kernel names all of it.
    pub shared_bytes: usize,
    shared_layout: SharedLayout,
    /// The slot of the module's first variable.
    first_slot: Slot,
}

fn check_geometry(launch: &Launch) -> Result<Geometry> {
    let count = |extents: [u32; 3]| {
        extents
            .into_iter()
            .map(u64::from)
            .fold(1, u64::saturating_mul)
    };
    let blocks = count(launch.grid);
    let threads = count(launch.block);
    if blocks == 0 || !(1..=limits::BLOCK_THREADS as u64).contains(&threads) {
        let message = format!("cannot launch {blocks} blocks of {threads} threads");
        return Err(Error::new(ErrorKind::InvalidLaunch, message));
    }
    if blocks > limits::GRID_BLOCKS {
        return Err(Error::limit(format!(
            "the grid has {blocks} blocks, and the simulator runs up to {}",
            limits::GRID_BLOCKS
        )));
    }
    Ok(Geometry {
        blocks: blocks as u32,
        cluster_blocks: 1,
        threads: threads as usize,
    })
}

/// The coordinate along one axis of a linear index.
fn coordinate(index: u32, extents: [u32; 3], axis: usize) -> u32 {
    index / extents[..axis].iter().product::<u32>() % extents[axis]
}

impl<'a> Plan<'a> {
    /// Decodes the kernel if this is its first launch, and checks the launch against it.
    pub fn new(
        program: &'a Program,
        first_slot: Slot,
        launch: &'a Launch<'a>,
        mode: Mode,
    ) -> Result<Self> {
        let executable = program.executable(launch.kernel, mode)?;
        let geometry = check_geometry(launch)?;

        let sizes = || executable.shared.iter().map(|variable| variable.size);
        let shared_bytes = sizes()
            .flatten()
            .fold(launch.shared_bytes, usize::saturating_add);
        if shared_bytes > limits::SHARED_BYTES {
            return Err(Error::limit(format!(
                "a block needs {shared_bytes} bytes of shared memory, and may have {}",
                limits::SHARED_BYTES
            )));
        }

        let kernel = &program.module.functions[executable.functions[0].module_index];
        let (_, param_bytes) = kernel.param_layout()?;
        let Some(params) = launch.params.get(..param_bytes) else {
            let given = launch.params.len();
            let message =
                format!("the kernel takes {param_bytes} bytes of parameters, not {given}");
            return Err(Error::new(ErrorKind::InvalidLaunch, message));
        };
        let store_size = |variable: &SharedVariable| {
            address::skew(variable.offset) + variable.size.unwrap_or(launch.shared_bytes)
        };
        Ok(Self {
            executable,
            launch,
            mode,
            reach: Reach::Regions,
            geometry,
            params,
            shared_sizes: executable.shared.iter().map(store_size).collect(),
            shared_bytes,
            shared_layout: SharedLayout::new(geometry.cluster_blocks),
            first_slot,
        })
    }

    /// The variable of the running block that a shared address points into, if the window has one.
    #[inline(always)]
    pub fn shared_window(&self, address: u64) -> WindowOffset {
        // Every block is a cluster of its own, so its rank is zero.
        self.shared_layout.window_in(0, address)
    }

    pub fn scratch(&self) -> [Reg; SCRATCH_ROWS] {
        std::array::from_fn(|row| Reg::input(self.executable.inputs.len() + row))
    }

    /// The row at which the kernel's own frame starts.
    pub fn first_frame_row(&self) -> usize {
        self.executable.inputs.len() + SCRATCH_ROWS
    }

    /// A block's own shared memory, with the padding between its variables.
    fn padded_shared_bytes(&self) -> usize {
        let mut end = 0;
        let mut dynamic_align = 1;
        for (index, variable) in self.executable.shared.iter().enumerate() {
            match variable.size {
                _ if Some(index) == self.executable.reserved_shared => {}
                Some(size) => end = end.max(variable.offset + size),
                None => dynamic_align = variable.align,
            }
        }
        end.next_multiple_of(dynamic_align) + self.launch.shared_bytes
    }
}

impl InputValues for Plan<'_> {
    fn input(&self, input: Input, block: u32, warp: usize) -> Row {
        let launch = self.launch;
        let uniform = match input {
            Input::ThreadIndex(axis) => {
                let thread = |lane| (warp * LANES + lane) as u32;
                return row_of(|lane| coordinate(thread(lane), launch.block, axis));
            }
            Input::Lane => return row_of(|lane| lane as u32),
            Input::LaneMask { below, at, above } => {
                let part = |is_chosen, lanes: LaneMask| if is_chosen { lanes.bits() } else { 0 };
                return row_of(|lane| {
                    part(below, LaneMask::below(lane))
                        | part(at, LaneMask::only(lane))
                        | part(above, !LaneMask::below(lane + 1))
                });
            }
            Input::Constant(bits) => bits,
            Input::Param {
                offset,
                size,
                signed,
            } => {
                let mut word = [0; 4];
                word[..size].copy_from_slice(&self.params[offset..offset + size]);
                extend(u32::from_le_bytes(word), size, signed)
            }
            Input::ModuleAddress(high) => high.wrapping_add(self.first_slot.high_word()),
            Input::BlockSize(axis) => launch.block[axis],
            Input::BlockIndex(axis) => coordinate(block, launch.grid, axis),
            Input::GridSize(axis) => launch.grid[axis],
            Input::Warp => warp as u32,
            Input::Multiprocessor => block % limits::MULTIPROCESSORS,
            Input::DynamicSharedBytes => launch.shared_bytes as u32,
            Input::TotalSharedBytes => {
                self.padded_shared_bytes().next_multiple_of(SHARED_GRANULE) as u32
            }
            Input::AggregateSharedBytes => {
                (self.padded_shared_bytes() + RESERVED_SHARED_BYTES) as u32
            }
            Input::SharedAddress { variable, offset } => {
                let skew = address::skew(self.executable.shared[variable].offset);
                (address::variable(variable) as u32 + skew as u32).wrapping_add_signed(offset)
            }
            Input::Workspace { high } if launch.cooperative => {
                (Slot::WORKSPACE.start() >> if high { u32::BITS } else { 0 }) as u32
            }
            Input::Workspace { .. } => 0,
        };
        [uniform; LANES]
    }
}
