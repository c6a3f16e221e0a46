//! The same suite for Hopper: wgmma's accumulators, `stmatrix`, and a store by TMA.

use gputest::Swizzle;

use super::*;
use crate::assert_rejects;

/// `WARPGROUPS` that each store 64 rows of `ROW_BYTES` at a time, with the swizzle of that width.
pub struct WarpgroupTile<Out, const WARPGROUPS: usize, const ROW_BYTES: usize>(PhantomData<Out>);

impl<Out: Element, const WARPGROUPS: usize, const ROW_BYTES: usize>
    WarpgroupTile<Out, WARPGROUPS, ROW_BYTES>
{
    fn launch_with(swizzle: Swizzle, gpu: &Gpu, inputs: &Inputs, out: &mut Buffer<Out>) {
        let patch = [ROW_BYTES / size_of::<Out>(), 64];
        let out = gpu
            .tensor_map(out, [SIDE, SIDE])
            .tile(patch)
            .swizzle(swizzle)
            .build();
        launch!(gpu.compile("kernels/hopper/epilogue.cu"), epilogue<Self><<<1, WARPGROUPS * THREADS>>>(
            &inputs.tile, out, inputs.scales, inputs.rows.as_ref(), inputs.columns.as_ref(),
        ));
    }
}

impl<Out: Element, const WARPGROUPS: usize, const ROW_BYTES: usize> Config
    for WarpgroupTile<Out, WARPGROUPS, ROW_BYTES>
{
    type Out = Out;

    fn launch(gpu: &Gpu, inputs: &Inputs, out: &mut Buffer<Out>) {
        let swizzle = match ROW_BYTES {
            32 => Swizzle::Bytes32,
            64 => Swizzle::Bytes64,
            _ => Swizzle::Bytes128,
        };
        Self::launch_with(swizzle, gpu, inputs, out);
    }
}

impl<Out: CudaType, const WARPGROUPS: usize, const ROW_BYTES: usize> CudaType
    for WarpgroupTile<Out, WARPGROUPS, ROW_BYTES>
{
    fn cuda_name() -> String {
        format!(
            "WarpgroupTile<{}, {WARPGROUPS}, {ROW_BYTES}>",
            Out::cuda_name()
        )
    }
}

macro_rules! every_swizzle {
    ($prefix:ident, $out:ty) => {
        instantiate_suite!(
            $prefix,
            suite_for_hopper,
            [WarpgroupTile<$out, 1, 32>, WarpgroupTile<$out, 2, 64>, WarpgroupTile<$out, 1, 128>]
        );
    };
}

every_swizzle!(half, f16);
every_swizzle!(bfloat, bf16);
every_swizzle!(fp8, f8e4m3);

#[gpu_test(min_sm = 90)]
fn a_map_with_no_swizzle_is_rejected(gpu: &Gpu) {
    let tile = consecutive();
    let inputs = Inputs::by_scalars(gpu, &tile, UNSCALED);
    let mut out = gpu.output(SIDE * SIDE);
    WarpgroupTile::<f16, 1, 128>::launch_with(Swizzle::None, gpu, &inputs, &mut out);

    permutation_check!(out, rounded::<f16>(&tile));
    assert_rejects(&["unit_check"], || {
        unit_check!(out, tile, shape = [SIDE, SIDE])
    });
}
