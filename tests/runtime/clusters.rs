//! The cluster of a launch, and dependent launches.

use gputest::ErrorKind;
use gputest::prelude::*;

use crate::assert_refused;

const KERNELS: &str = "
    __global__ void any(int* out) { out[blockIdx.x] = 1; }
    __global__ void dependent(int* out) { out[blockIdx.x] += 2; }
    #if __CUDA_ARCH__ >= 900
    __global__ void __cluster_dims__(2, 1, 1) pairs(int* out) { out[blockIdx.x] = 1; }
    __global__ void __launch_bounds__(32, 1, 2) at_most_two(int* out) { out[blockIdx.x] = 1; }
    #endif";

#[gpu_test(min_sm = 90)]
fn a_cluster_must_suit_the_grid_the_kernel_and_the_card(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(KERNELS));
    let mut out = gpu.output::<i32>(64);
    let mut refuses = |kernel: &str, grid: u32, cluster: (i32, i32), phrase: &str| {
        let launched =
            try_launch!(kernels, {kernel}<<<(grid, cluster.1), 1, cluster = cluster>>>(&mut out));
        assert_refused(launched, ErrorKind::LaunchConfig, &[phrase]);
    };
    refuses("any", 3, (2, 1), "not a multiple of its cluster");
    refuses("any", 4, (0, 1), "the cluster is (0, 1, 1)");
    refuses("any", 4, (-2, 1), "its x must be from 1 to");
    refuses("any", 8, (8, 4), "has 32 blocks");
    refuses("pairs", 4, (4, 1), "requires a cluster of");
    refuses("at_most_two", 4, (4, 1), "may have 1 to 2");
    assert_refused(
        try_launch!(kernels, pairs<<<3, 1>>>(&mut out)),
        ErrorKind::LaunchConfig,
        &["not a multiple of its cluster"],
    );
}

#[gpu_test(simulate(sm_89))]
fn clusters_and_dependent_launches_need_sm_90(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(KERNELS));
    let mut out = gpu.zeros::<i32>(2);
    for launched in [
        try_launch!(kernels, any<<<2, 1, 0, cluster = 2>>>(&mut out)),
        try_launch!(kernels, dependent any<<<2, 1>>>(&mut out)),
    ] {
        assert_refused(
            launched,
            ErrorKind::LaunchConfig,
            &["needs sm_90", "(sm_89)", "`min_sm = 90`"],
        );
    }
}

#[gpu_test(min_sm = 90)]
fn a_kernel_may_be_called_dependent(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(KERNELS));
    let mut out = gpu.zeros::<i32>(1);
    launch!(kernels, dependent<<<1, 1>>>(&mut out));
    launch!(kernels, cooperative dependent<<<1, 1>>>(&mut out));
    unit_check!(out, [4]);
}
