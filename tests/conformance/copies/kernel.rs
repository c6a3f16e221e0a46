//! The kernel that makes a form's copies, and what it leaves in memory.
//!
//! Each cluster runs one case. Its blocks fill their shared memory, the first block starts the copy,
//! and each block then writes its shared memory back. So every byte that a copy writes, or should
//! not write, is compared.

use std::mem::offset_of;
use std::sync::LazyLock;

use gputest::prelude::*;

use super::case::{Case, SHARED_BYTES, TENSOR_BYTES, size_of_type};
use super::random::{Random, mix};
use crate::operands::{Kind, generate};

pub const CASES: usize = 16;
/// The edge values that one case copies.
pub const VALUES: usize = crate::operands::CASES / CASES;
pub const MOST_BLOCKS: usize = 4;
const THREADS: usize = 128;
/// A wait for an mbarrier gives up after so many tries, so that a wrong count cannot hang a GPU.
const TRIES: usize = 100_000;

/// An instruction, and the cases that it is tried on.
#[derive(Clone)]
pub struct Form {
    pub name: String,
    /// One thread runs this. It may use the registers that [`Operands`] names, the addresses `map`,
    /// `global`, `shared`, `tile` and `barrier`, and a cache `policy`. `far_tile` and `far_barrier`
    /// are in the last block that receives.
    pub body: String,
    pub cases: Vec<Case>,
    /// The blocks of a cluster.
    pub blocks: usize,
    /// The type of the values, if they are to be edge values and not random bits.
    pub values: Option<&'static str>,
    /// Whether it may break the process that runs it on a GPU.
    pub may_trap: bool,
}

/// A case as its kernel reads it.
#[derive(Clone, Copy, Default, DeviceValue)]
#[repr(C)]
struct Operands {
    /// `stride0` to `stride3`, in bytes.
    strides: [u64; 4],
    /// `c0` to `c4`.
    coordinates: [i32; 5],
    /// `size0` to `size4`.
    sizes: [u32; 5],
    /// `box0` to `box4`.
    tile: [u32; 5],
    /// `step0` to `step4`.
    element_strides: [u32; 5],
    shared_offset: u32,
    global_offset: u32,
    /// `bytes`.
    bytes: u32,
    /// `mask`.
    receivers: u32,
    /// `offset0` to `offset2`.
    im2col_offsets: [u16; 3],
}

impl Operands {
    fn of(case: &Case) -> Self {
        fn padded<T: Default, const N: usize>(mut values: impl Iterator<Item = T>) -> [T; N] {
            std::array::from_fn(|_| values.next().unwrap_or_default())
        }
        let map = case.map.clone().unwrap_or_default();
        let narrow = |values: &[usize]| padded(values.iter().map(|&value| value as u32));
        let in_bytes = |&stride: &usize| (stride * size_of_type(map.ty)) as u64;
        Self {
            strides: padded(map.strides.iter().map(in_bytes)),
            coordinates: padded(case.coordinates.iter().copied()),
            sizes: narrow(&map.sizes),
            tile: narrow(&map.tile),
            element_strides: narrow(&map.element_strides),
            shared_offset: case.shared_offset as u32,
            global_offset: (case.global_offset + map.start) as u32,
            bytes: case.bytes as u32,
            receivers: case.receivers,
            im2col_offsets: case.im2col_offsets,
        }
    }

    /// PTX that declares and loads the registers, from the address in `operands`.
    fn loads() -> String {
        let lists = [
            ("stride", 64, 4, offset_of!(Self, strides)),
            ("c", 32, 5, offset_of!(Self, coordinates)),
            ("size", 32, 5, offset_of!(Self, sizes)),
            ("box", 32, 5, offset_of!(Self, tile)),
            ("step", 32, 5, offset_of!(Self, element_strides)),
            ("offset", 16, 3, offset_of!(Self, im2col_offsets)),
        ];
        let items = lists.into_iter().flat_map(|(name, bits, count, start)| {
            (0..count).map(move |index| (format!("{name}{index}"), bits, start + index * bits / 8))
        });
        let scalars = [
            ("shared_offset", 32, offset_of!(Self, shared_offset)),
            ("global_offset", 32, offset_of!(Self, global_offset)),
            ("bytes", 32, offset_of!(Self, bytes)),
            ("receivers", 32, offset_of!(Self, receivers)),
            ("mask", 16, offset_of!(Self, receivers)),
        ];
        let all = items.chain(scalars.map(|(name, bits, at)| (name.to_owned(), bits, at)));
        let load = |(name, bits, at)| {
            format!(".reg .b{bits} {name}; ld.global.b{bits} {name}, [operands+{at}];\n")
        };
        all.map(load).collect()
    }
}

/// What a form's cases leave behind.
#[derive(PartialEq)]
pub struct Memory {
    pub global: Vec<u64>,
    pub shared: Vec<u64>,
    /// For each block, 1 if its mbarrier got the bytes that it expected.
    pub completed: Vec<u64>,
}

impl Memory {
    pub fn digest(&self) -> u32 {
        let words = self.global.iter().chain(&self.shared);
        words.chain(&self.completed).copied().fold(0, mix) as u32
    }
}

/// A loop in which the block's threads move its shared memory, 16 bytes at a time.
fn each_chunk(label: &str, statements: &str) -> String {
    format!(
        "shl.b32 t0, thread, 4;
        {label}:
        cvt.u64.u32 w0, t0;
        add.u64 w0, w0, image;
        add.u32 t1, t0, shared;
        {statements}
        add.u32 t0, t0, {};
        setp.lt.u32 p, t0, {SHARED_BYTES};
        @p bra {label};",
        16 * THREADS
    )
}

impl Form {
    fn ptx(&self) -> String {
        let Self { body, blocks, .. } = self;
        let loads = Operands::loads();
        let operands_bytes = size_of::<Operands>();
        let fill = each_chunk(
            "FILL",
            "ld.global.v2.b64 {w1, w2}, [w0]; st.shared.v2.b64 [t1], {w1, w2};",
        );
        let write_back = each_chunk(
            "WRITE_BACK",
            "ld.shared.v2.b64 {w1, w2}, [t1]; st.global.v2.b64 [w0], {w1, w2};",
        );
        let receives = u32::from(body.contains("barrier]"));
        format!(
            ".version 8.7
            .target sm_90a
            .address_size 64
            .shared .align 1024 .b8 memory[{SHARED_BYTES}];
            .shared .align 128 .b8 new_map[128];
            .shared .align 8 .b64 full;
            .visible .entry copy(
                .param .u64 maps, .param .u64 cases, .param .u64 tensors, .param .u64 images,
                .param .u64 outcomes
            ) .explicitcluster .reqnctapercluster {blocks}, 1, 1 {{
            .reg .pred p, is_first;
            .reg .b32 thread, rank, shared, tile, barrier, far_tile, far_barrier, t<2>;
            .reg .b64 map, operands, global, image, outcome, policy, w<3>;
            mov.u32 thread, %tid.x;
            setp.eq.u32 is_first, thread, 0;
            mov.u32 rank, %cluster_ctarank;
            ld.param.u64 map, [maps];
            ld.param.u64 operands, [cases];
            ld.param.u64 global, [tensors];
            ld.param.u64 image, [images];
            ld.param.u64 outcome, [outcomes];
            mov.u32 t0, %clusterid.x;
            mad.wide.u32 map, t0, 128, map;
            mad.wide.u32 operands, t0, {operands_bytes}, operands;
            mad.wide.u32 global, t0, {TENSOR_BYTES}, global;
            mov.u32 t0, %ctaid.x;
            mad.wide.u32 image, t0, {SHARED_BYTES}, image;
            mad.wide.u32 outcome, t0, 8, outcome;
            {loads}
            mad.wide.u32 global, global_offset, 1, global;
            mov.u32 shared, memory;
            add.u32 tile, shared, shared_offset;
            mov.u32 barrier, full;
            bfind.u32 t0, receivers;
            mapa.shared::cluster.u32 far_tile, tile, t0;
            mapa.shared::cluster.u32 far_barrier, barrier, t0;
            createpolicy.fractional.L2::evict_first.b64 policy, 1.0;

            {fill}
            @is_first mbarrier.init.shared.b64 [barrier], 1;
            fence.mbarrier_init.release.cluster;
            fence.proxy.async;
            barrier.cluster.arrive;
            barrier.cluster.wait;
            @!is_first bra DONE;

            setp.ne.u32 p, rank, 0;
            @p bra EXPECT;
            {body}
            cp.async.bulk.commit_group;
            cp.async.bulk.wait_group 0;
            EXPECT:
            shr.u32 t0, receivers, rank;
            and.b32 t0, t0, {receives};
            mul.lo.u32 t0, t0, bytes;
            mbarrier.arrive.expect_tx.shared.b64 _, [barrier], t0;
            mov.u32 t0, 0;
            WAIT:
            mbarrier.test_wait.parity.acquire.cluster.shared.b64 p, [barrier], 0;
            selp.u64 w0, 1, 0, p;
            add.u32 t0, t0, 1;
            setp.lt.and.u32 p, t0, {TRIES}, !p;
            @p bra WAIT;
            st.global.u64 [outcome], w0;

            DONE:
            barrier.cluster.arrive;
            barrier.cluster.wait;
            {write_back}
            ret;
            }}"
        )
    }

    /// Random bits, but for the values that a copy of edge values works on.
    fn initial_memory(&self) -> [Vec<u8>; 2] {
        static BITS: LazyLock<Vec<u64>> = LazyLock::new(|| {
            let mut random = Random::named("memory");
            let words = CASES * (TENSOR_BYTES + MOST_BLOCKS * SHARED_BYTES) / 8;
            (0..words).map(|_| random.word()).collect()
        });
        let (global, shared) = bytemuck::cast_slice(&BITS).split_at(CASES * TENSOR_BYTES);
        let mut global = global[..self.cases.len() * TENSOR_BYTES].to_vec();
        let mut shared = shared[..self.cases.len() * self.blocks * SHARED_BYTES].to_vec();
        if let Some(ty) = self.values {
            let kind = Kind::named(ty.trim_end_matches(".ftz")).unwrap();
            let pairs = generate(&[kind, kind]).inputs;
            let (old, new) = pairs.split_at(pairs.len() / 2);
            let size = size_of_type(ty);
            let place = |memory: &mut [u8], pitch: usize, values: &[u64]| {
                for (part, values) in memory.chunks_mut(pitch).zip(values.chunks(VALUES)) {
                    for (element, value) in part.chunks_mut(size).zip(values) {
                        element.copy_from_slice(&value.to_le_bytes()[..size]);
                    }
                }
            };
            place(&mut global, TENSOR_BYTES, old);
            let pitch = self.blocks * SHARED_BYTES;
            place(&mut shared[pitch - SHARED_BYTES..], pitch, old);
            place(&mut shared, pitch, new);
        }
        [global, shared]
    }

    pub fn run(&self, gpu: &Gpu) -> Result<Memory, Error> {
        let [global, shared] = self.initial_memory();
        let mut tensors = gpu.upload(&global);
        let mut images = gpu.upload(&shared);
        let mut maps = Vec::new();
        for (index, case) in self.cases.iter().enumerate() {
            let mut own = tensors.slice_mut(index * TENSOR_BYTES..(index + 1) * TENSOR_BYTES);
            let map = case.encoded.as_ref().or(case.map.as_ref());
            maps.extend(map.map(|map| map.build(gpu, &mut own)));
        }
        let mut maps = gpu.upload(&maps);
        let operands = gpu.upload(&self.cases.iter().map(Operands::of).collect::<Vec<_>>());
        let blocks = self.cases.len() * self.blocks;
        let mut completed = gpu.output::<u64>(blocks);

        let kernel = gpu.try_compile(Source::ptx(self.ptx()))?;
        try_launch!(kernel, copy<<<blocks, THREADS>>>(&mut maps, &operands, &mut tensors, &mut images, &mut completed))?;
        Ok(Memory {
            global: tensors.cast().to_vec(),
            shared: images.cast().to_vec(),
            completed: completed.to_vec(),
        })
    }
}
