//! Tensor maps, clusters and dependent launches. These scenarios need sm_90.

use std::ffi::{CStr, CString};

use gputest::Gpu;

use super::call::{at, download, start, upload};

const CLUSTER: u32 = 4;
const POLICY: u32 = 5;
const DEPENDENT: u32 = 6;
const NON_PORTABLE: i32 = 14;

#[repr(C, align(128))]
struct Encoded([u8; 256]);

/// The arguments of either encoder. The first value of each scenario is valid.
#[derive(Clone, Copy)]
struct Map {
    /// How far the map itself lies past an aligned address.
    misplaced: usize,
    ty: i32,
    rank: i32,
    address: u64,
    sizes: [u64; 6],
    strides: [u64; 5],
    tile: [i32; 6],
    steps: [i32; 6],
    lower: [i32; 4],
    upper: [i32; 4],
    channels: i32,
    pixels: i32,
    interleave: i32,
    swizzle: i32,
    promotion: i32,
    fill: i32,
}

impl Map {
    /// Three dimensions of f16.
    fn valid() -> Self {
        Self {
            misplaced: 0,
            ty: 6,
            rank: 3,
            address: upload(&[0; 64]),
            sizes: [64; 6],
            strides: [128; 5],
            tile: [16, 1, 1, 1, 1, 1],
            steps: [1; 6],
            lower: [0; 4],
            upper: [0; 4],
            channels: 16,
            pixels: 4,
            interleave: 0,
            swizzle: 0,
            promotion: 0,
            fill: 0,
        }
    }

    fn tiled(self, into: &mut Encoded) -> i32 {
        status!(cuTensorMapEncodeTiled(
            &mut into.0[self.misplaced..],
            self.ty,
            self.rank,
            self.address,
            &self.sizes,
            &self.strides,
            &self.tile,
            &self.steps,
            self.interleave,
            self.swizzle,
            self.promotion,
            self.fill
        ))
    }

    fn im2col(self, into: &mut Encoded) -> i32 {
        status!(cuTensorMapEncodeIm2col(
            &mut into.0[self.misplaced..],
            self.ty,
            self.rank,
            self.address,
            &self.sizes,
            &self.strides,
            &self.lower,
            &self.upper,
            self.channels,
            self.pixels,
            &self.steps,
            self.interleave,
            self.swizzle,
            self.promotion,
            self.fill
        ))
    }
}

/// Writes down an encoder's status for each value of the last field, with the earlier ones set.
macro_rules! vary {
    ($valid:ident, $encode:expr; $(
        $($fixed:ident $([$at:literal])? = $value:expr,)* => $field:ident $([$index:literal])? in $values:expr;
    )*) => {$({
        let mut map = $valid;
        $(map.$fixed $([$at])? = $value;)*
        let statuses = $values.map(|value| {
            map.$field $([$index])? = value;
            $encode(map, &mut Encoded([0; 256]))
        });
        let text = stringify!($($fixed $([$at])? = $value,)* $field $([$index])? in $values);
        super::call::write_line(&format!("{text} -> {statuses:?}"));
    })*};
}

/// The rules that both encoders have.
fn common_rules(encode: fn(Map, &mut Encoded) -> i32) {
    let valid = Map::valid();
    let base = valid.address;
    vary! { valid, encode;
        => misplaced in [0, 8, 32, 64];
        => ty in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
        fill = 1, => ty in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        tile[0] = 2, channels = 2, => ty in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        tile[0] = 4, channels = 4, => ty in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        => rank in [0, 1, 2, 3, 4, 5, 6];
        interleave = 1, => rank in [1, 2, 3, 5];
        => address in [0, base + 8, base + 16];
        interleave = 2, swizzle = 1, => address in [base + 16, base + 32];
        => sizes[0] in [0, 1, 1 << 32, (1 << 32) + 1];
        => sizes[2] in [0, 1, 1 << 32, (1 << 32) + 1];
        => sizes[3] in [0];
        => strides[1] in [0, 8, 16, (1 << 40) - 16, 1 << 40];
        => strides[2] in [8];
        interleave = 2, swizzle = 1, => strides[0] in [16, 32];
        => steps[0] in [0, 1, 8, 9];
        => steps[2] in [0, 1, 8, 9];
        => interleave in [1, 2, 3];
        interleave = 2, => swizzle in [0, 1, 2, 3];
        => swizzle in [1, 2, 3, 4, 5, 6, 7];
        => promotion in [1, 2, 3, 4];
        => fill in [1, 2];
    }
}

pub fn hopper_tiled_maps() {
    start();
    common_rules(Map::tiled);
    let valid = Map::valid();
    vary! { valid, Map::tiled;
        => tile[0] in [0, 4, 8, 12, 256, 264];
        => tile[2] in [0, 256, 257];
        swizzle = 1, => tile[0] in [8, 16, 24];
        swizzle = 2, => tile[0] in [24, 32, 40];
        swizzle = 3, => tile[0] in [56, 64, 72];
        interleave = 1, swizzle = 1, => tile[0] in [1, 4, 8, 24];
        tile[0] = 256, tile[1] = 2, => tile[2] in [228, 229];
        tile[0] = 256, tile[1] = 5, steps[1] = 2, => tile[2] in [228, 229];
        tile[0] = 256, tile[1] = 4, steps[0] = 2, => tile[2] in [228, 229];
    }
    let mut map = Encoded([0; 256]);
    let base = valid.address;
    show!(valid.tiled(&mut map));
    call! {
        cuTensorMapReplaceAddress(&mut map, base + 16);
        cuTensorMapReplaceAddress(&mut map, base + 8);
        cuTensorMapReplaceAddress(&mut map, 0);
        cuTensorMapEncodeTiled(&mut map, 2, 1, base, &[4_u64], &[0_u64], &[4], &[1], 0, 0, 0, 0);
        cuTensorMapEncodeTiled(0, 2, 1, base, &[4_u64], &[0_u64], &[4], &[1], 0, 0, 0, 0);
        cuTensorMapEncodeTiled(&mut map, 2, 1, base, 0, &[0_u64], &[4], &[1], 0, 0, 0, 0);
        cuTensorMapEncodeTiled(&mut map, 2, 1, base, &[4_u64], 0, &[4], &[1], 0, 0, 0, 0);
        cuTensorMapEncodeTiled(&mut map, 2, 1, base, &[4_u64], &[0_u64], 0, &[1], 0, 0, 0, 0);
        cuTensorMapEncodeTiled(&mut map, 2, 1, base, &[4_u64], &[0_u64], &[4], 0, 0, 0, 0, 0);
        cuCtxSetCurrent(0);
        cuTensorMapEncodeTiled(&mut map, 2, 1, base, &[4_u64], &[0_u64], &[4], &[1], 0, 0, 0, 0);
        cuTensorMapReplaceAddress(&mut map, base);
    }
}

pub fn hopper_im2col_maps() {
    start();
    common_rules(Map::im2col);
    let valid = Map::valid();
    vary! { valid, Map::im2col;
        => channels in [0, 4, 8, 12, 256, 264];
        => pixels in [0, 1, 1024, 1025];
        swizzle = 1, => channels in [8, 16, 24];
        swizzle = 3, => channels in [64, 72];
        interleave = 1, swizzle = 1, => channels in [4, 8, 24];
        channels = 256, => pixels in [456, 457];
        sizes[1] = 1 << 20, => lower[0] in [-32769, -32768, 32767, 32768];
        sizes[1] = 1 << 20, => upper[0] in [-32769, -32768, 32767, 32768];
        rank = 4, sizes[2] = 999, => lower[1] in [-129, -128, 127, 128];
        rank = 4, sizes[2] = 999, => upper[1] in [-129, -128, 127, 128];
        rank = 5, => lower[2] in [-17, -16, 15, 16];
        rank = 5, => upper[2] in [-17, -16, 15, 16];
        upper[0] = -4, => lower[0] in [59, 60];
        rank = 4, sizes[1] = 4, => lower[0] in [3, 4];
        rank = 4, sizes[1] = 4, => lower[1] in [3, 4];
        interleave = 1, sizes[0] = 4, => lower[0] in [3, 4];
        => sizes[1] in [(1 << 31) - 1, 1 << 31];
    }
}

/// A `CUlaunchConfig`, and the attributes that it points to.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: u64,
    attributes: *const Attribute,
    count: u32,
    owned: Vec<Attribute>,
}

#[repr(C, align(8))]
struct Attribute([u32; 18]);

impl Config {
    fn new(grid: [u32; 3], attributes: &[(u32, [u32; 3])]) -> Self {
        let encode = |&(id, value): &(u32, [u32; 3])| {
            let mut words = [0; 18];
            words[0] = id;
            words[2..5].copy_from_slice(&value);
            Attribute(words)
        };
        let owned: Vec<_> = attributes.iter().map(encode).collect();
        Self {
            grid,
            block: [1; 3],
            shared_bytes: 0,
            stream: 0,
            attributes: owned.as_ptr(),
            count: owned.len() as u32,
            owned,
        }
    }

    /// A grid that every cluster of [`CLUSTERS`] divides, but for the one of 5.
    fn of(cluster: [u32; 3]) -> Self {
        Self::new([144, 2, 1], &[(CLUSTER, cluster)])
    }

    fn launch(&self, function: u64) -> i32 {
        status!(cuLaunchKernelEx(self, function, 0, 0))
    }

    /// The status, and whether any cluster fits. How many do depends on the card.
    fn fits(&self, function: u64) -> (i32, bool) {
        let mut clusters = 0;
        let status = status!(cuOccupancyMaxActiveClusters(&mut clusters, function, self));
        (status, clusters > 0)
    }

    fn largest(&self, function: u64) -> (i32, i32) {
        let mut blocks = 0;
        let status = status!(cuOccupancyMaxPotentialClusterSize(
            &mut blocks,
            function,
            self
        ));
        (status, blocks)
    }
}

const CLUSTERS: [[u32; 3]; 10] = [
    [0, 0, 0],
    [1, 1, 1],
    [2, 1, 1],
    [2, 0, 1],
    [1, 2, 1],
    [4, 1, 1],
    [5, 1, 1],
    [8, 1, 1],
    [9, 1, 1],
    [16, 1, 1],
];
const KERNELS: [&CStr; 5] = [c"any", c"explicit", c"pairs", c"sixteen", c"at_most_four"];

/// A kernel that does nothing, from a module of its own.
fn empty_kernel(name: &CStr) -> u64 {
    let ptx = CString::new(include_str!("hopper.ptx")).unwrap();
    let module = make!(cuModuleLoadData(&*ptx));
    make!(cuModuleGetFunction(module, name))
}

pub fn hopper_clusters() {
    start();
    let describe = |function: u64| {
        let attribute = |attribute: i32| make!(cuFuncGetAttribute(attribute, function));
        let launch = |cluster| Config::of(cluster).launch(function);
        let plain = |x: i32| status!(cuLaunchKernel(function, x, 1, 1, 1, 1, 1, 0, 0, 0, 0));
        show!([10, 11, 12, 13, 14, 15].map(attribute));
        show!(CLUSTERS.map(launch), [3, 16].map(plain));
    };
    show!(
        CLUSTERS,
        [120, 127].map(|id| make!(cuDeviceGetAttribute(id, 0)))
    );
    for name in KERNELS {
        let function = empty_kernel(name);
        show!(name);
        describe(function);
        call!(cuFuncSetAttribute(function, NON_PORTABLE, 1));
        describe(function);
        show!(Config::of([18, 1, 1]).launch(function));
        call! {
            cuFuncSetAttribute(function, NON_PORTABLE, 0);
            cuFuncSetAttribute(function, 11, 2);
        }
        describe(function);
        call!(cuFuncSetAttribute(function, 12, 1); cuFuncSetAttribute(function, 13, 1));
        describe(function);
    }
    let any = empty_kernel(c"any");
    call! {
        cuFuncSetAttribute(any, 10, 1);
        cuFuncSetAttribute(any, 11, -1);
        cuFuncSetAttribute(any, 11, 0);
        cuFuncSetAttribute(any, 15, 3);
        cuFuncSetAttribute(any, 15, 2);
        cuFuncSetAttribute(any, 16, 0);
    }
    describe(any);
    let beside = |(id, x)| {
        let attributes = [(CLUSTER, [2, 1, 1]), (id, [x, 1, 1])];
        Config::new([4, 1, 1], &attributes).launch(any)
    };
    show!(
        [
            (POLICY, 2),
            (POLICY, 3),
            (DEPENDENT, 1),
            (2, 1),
            (10, 1),
            (11, 4),
            (CLUSTER, 3)
        ]
        .map(beside)
    );
    let mut text: *const std::ffi::c_char = std::ptr::null();
    call!(cuCtxSynchronize(); cuGetErrorName(912, &mut text));
    // SAFETY: the driver has given a string that lives as long as the process.
    let name = unsafe { CStr::from_ptr(text) };
    show!(name);
}

pub fn hopper_cluster_occupancy() {
    start();
    for name in KERNELS {
        let function = empty_kernel(name);
        for non_portable in [0, 1] {
            call!(cuFuncSetAttribute(function, NON_PORTABLE, non_portable));
            show!((name, non_portable));
            show!(CLUSTERS.map(|cluster| Config::of(cluster).fits(function)));
            show!(CLUSTERS.map(|cluster| Config::of(cluster).largest(function)));
        }
    }
    let any = empty_kernel(c"any");
    let both = |(x, threads, shared_bytes)| {
        let mut config = Config::of([2, 1, 1]);
        config.grid[0] = x;
        config.block[0] = threads;
        config.shared_bytes = shared_bytes;
        (config.fits(any), config.largest(any))
    };
    show!(
        [
            (0, 32, 0),
            (1, 32, 0),
            (2, 0, 0),
            (2, 1024, 0),
            (2, 1025, 0)
        ]
        .map(both)
    );
    show!([(2, 32, 48 << 10), (2, 32, 49 << 10)].map(both));
    show!(
        Config::of([2, 1, 1]).fits(0),
        Config::of([2, 1, 1]).largest(0)
    );
}

pub fn hopper_kernels() {
    start();
    let ptx = Gpu::new().compile("tests/driver/conformance/hopper.cu");
    let module = make!(cuModuleLoadData(&*CString::new(ptx.ptx()).unwrap()));
    let kernel = |name: &CStr| make!(cuModuleGetFunction(module, name));
    let x = upload(&[0; 8]);

    let place = kernel(c"place");
    let fours = Config::new([8, 1, 1], &[(CLUSTER, [4, 1, 1])]);
    call!(cuLaunchKernelEx(&fours, place, &[at(&x)], 0));
    show!(download::<i32>(x, 8));
    call! {
        cuFuncSetAttribute(place, 11, 2);
        cuFuncSetAttribute(place, 12, 1);
        cuFuncSetAttribute(place, 13, 1);
        cuLaunchKernel(place, 8, 1, 1, 1, 1, 1, 0, 0, &[at(&x)], 0);
    }
    show!(download::<i32>(x, 8));

    let mut row = Map::valid();
    row.ty = 3;
    row.rank = 1;
    row.tile[0] = 4;
    let mut map = Encoded([0; 256]);
    show!(row.tiled(&mut map));
    call! {
        cuTensorMapReplaceAddress(&mut map, x + 16);
        cuLaunchKernel(kernel(c"store"), 1, 1, 1, 1, 1, 1, 0, 0, &[at(&map)], 0);
    }
    show!(download::<i32>(x, 8), download::<i32>(row.address, 4));

    let dependent = Config::new([8, 1, 1], &[(DEPENDENT, [1, 0, 0])]);
    for _ in 0..3 {
        call!(cuLaunchKernelEx(
            &dependent,
            kernel(c"chained"),
            &[at(&x)],
            0
        ));
    }
    show!(download::<i32>(x, 8));
}
