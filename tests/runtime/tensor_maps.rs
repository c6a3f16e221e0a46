//! The builder of tensor maps: what it refuses, and the ways in which a map reaches a kernel.

use gputest::prelude::*;
use gputest::{Interleave, Swizzle, TensorMap, TensorMapBuilder};

use crate::assert_refused;

#[gpu_test(min_sm = 90)]
fn each_refusal_names_its_cause(gpu: &Gpu) {
    let x = gpu.zeros::<f16>(4096);
    let bytes = gpu.zeros::<u8>(4096);
    let matrix = || gpu.tensor_map(&x, [64, 64]);
    let tiled = || matrix().tile([8, 8]);
    let images = || gpu.tensor_map(&x, [16, 8, 8, 4]);
    #[rustfmt::skip]
    let cases: [(TensorMapBuilder, &str); _] = [
        (matrix(), "it needs a `tile(..)` or an `im2col(..)`"),
        (gpu.tensor_map(&x, []).tile([]), "must have 1 to 5 dimensions, and this has 0"),
        (gpu.tensor_map(&x, [8; 6]).tile([8; 6]), "and this has 6"),
        (gpu.tensor_map(&x, [64, 0]).tile([8, 8]), "the tensor's length in dimension 1 is 0"),
        (gpu.tensor_map(&x.slice(1..), [64]).tile([8]), "multiple of 16 bytes, and starts 2 past one"),
        (gpu.tensor_map(&x, [63, 64]).tile([8, 8]), "the stride of dimension 1 is 126 bytes"),
        (tiled().strides([usize::MAX]), "below 2^40"),
        (tiled().strides([1, 64]), "the strides must have 1 number for this tensor, and not 2"),
        (matrix().tile([8]), "the tile must have 2 numbers"),
        (matrix().tile([8, 257]), "the tile's length in dimension 1 is 257, and must be 1 to 256"),
        (matrix().tile([8, (1 << 32) + 8]), "must be 1 to 256"),
        (matrix().tile([4, 8]), "a row of the tile has 8 bytes"),
        (matrix().tile([64, 8]).swizzle(Swizzle::Bytes64), "more than the swizzle's 64"),
        (tiled().element_strides([1, 9]), "the element stride in dimension 1 is 9"),
        (tiled().interleave(Interleave::Bytes16), "an interleaved tensor must have 3 to 5"),
        (tiled().round_to_tf32(), "`round_to_tf32()` needs a buffer of f32"),
        (tiled().flush_subnormals(), "`flush_subnormals()` needs a buffer of f32"),
        (gpu.tensor_map(&bytes, [64]).tile([16]).fill_nan(), "a fill of NaN needs floats"),
        (matrix().im2col([], [], 8, 8), "an im2col tensor must have 3 to 5"),
        (images().im2col([0], [0, 0], 8, 8), "the lower corner must have 2 numbers"),
        (images().im2col([0, 0], [0, 128], 8, 8), "is 128, and must be -128 to 127"),
        (images().im2col([4, 0], [-4, 0], 8, 8), "leave nothing of dimension 1"),
        (images().im2col([0, 0], [0, 0], 8, 1025), "the number of pixels is 1025"),
    ];
    for (builder, cause) in cases {
        let phrases = ["cannot build a tensor map: ", cause];
        assert_refused(builder.try_build(), ErrorKind::Argument, &phrases);
    }
    tiled().try_build().unwrap();
    images().im2col([0, 0], [0, 0], 8, 8).try_build().unwrap();
}

#[gpu_test(min_sm = 90)]
fn a_buffer_of_another_gpu_is_refused(gpu: &Gpu) {
    let x = Gpu::new().zeros::<f32>(64);
    let built = gpu.tensor_map(&x, [64]).tile([8]).try_build();
    assert_refused(built, ErrorKind::Argument, &["from another `Gpu`"]);
}

#[gpu_test(simulate(sm_89))]
fn an_older_card_has_no_maps(gpu: &Gpu) {
    let built = gpu.tensor_map(&gpu.zeros::<f32>(64), [64]).tile([8]);
    assert_refused(built.try_build(), ErrorKind::Device, &["`min_sm = 90`"]);
}

const KERNELS: &str = "tests/runtime/tensor_maps.cu";
const TILE: [usize; 2] = [4, 2];

#[derive(Clone, Copy, DeviceValue)]
#[repr(C)]
struct Maps {
    row: i32,
    from: TensorMap,
    to: TensorMap,
}

#[gpu_test(min_sm = 90)]
fn a_map_passes_by_value_in_a_struct_and_in_a_buffer(gpu: &Gpu) {
    let kernels = gpu.compile(KERNELS);
    // Three rows of 7, which lie 8 apart. The map alone keeps them alive.
    let x = gpu.upload(&(0..24).collect::<Vec<i32>>());
    let from = gpu.tensor_map(&x, [7, 3]).strides([8]).tile(TILE).build();
    drop(x);
    let mut y = gpu.output::<i32>(8);
    let to = gpu.tensor_map(&mut y, TILE).tile(TILE).build();

    launch!(kernels, by_value<<<1, 1>>>(from, to, 0));
    unit_check!(y, [4, 5, 6, 0, 12, 13, 14, 0]);
    launch!(kernels, in_a_struct<<<1, 1>>>(Maps { row: 2, from, to }));
    unit_check!(y, [20, 21, 22, 0, 0, 0, 0, 0]);
    launch!(kernels, uploaded<<<1, 1>>>(&gpu.upload(&[from, to]), -1));
    unit_check!(y, [0, 0, 0, 0, 4, 5, 6, 0]);

    let for_a_pointer = try_launch!(kernels, uploaded<<<1, 1>>>(from, 0));
    assert_refused(for_a_pointer, ErrorKind::Argument, &["is `TensorMap`"]);
}

/// Both back ends see these two, since a GPU guards the buffer of a map as it does any other.
#[gpu_test(min_sm = 90)]
fn a_map_keeps_its_buffers_name_bounds_and_read_only_mark(gpu: &Gpu) {
    let kernels = gpu.compile(KERNELS);
    let x = gpu.upload(&[1; 16]);
    let from = gpu.tensor_map(&x, [8, 2]).tile(TILE).build();
    let name = |line: u32| format!("the `tensor_map()` at tests/runtime/tensor_maps.rs:{line}");

    let y = gpu.zeros::<i32>(8);
    let (read_only, line) = (gpu.tensor_map(&y, TILE), line!());
    let launched = try_launch!(kernels, by_value<<<1, 1>>>(from, read_only.tile(TILE).build(), 0));
    let kind = ErrorKind::Fault(FindingKind::ReadOnlyWrite);
    assert_refused(launched, kind, &[&name(line)]);

    let mut short = gpu.zeros::<i32>(4);
    let (too_long, line) = (gpu.tensor_map(&mut short, TILE), line!());
    let launched = try_launch!(kernels, by_value<<<1, 1>>>(from, too_long.tile(TILE).build(), 0));
    let kind = ErrorKind::Fault(FindingKind::OutOfBounds);
    assert_refused(launched, kind, &[&name(line)]);
}
