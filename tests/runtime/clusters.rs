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

const WHERE_AM_I: &str = "__global__ void where_am_i(unsigned* ranks, uint3* extents) {
        ranks[blockIdx.y * gridDim.x + blockIdx.x] = __clusterRelativeBlockRank();
        if (blockIdx.x + blockIdx.y == 0) *extents = __clusterDim();
    }";

/// Sixteen blocks are past the portable size, for which a launch opts in.
#[gpu_test(arch = sm_90a, (x, y) = [(1, 1), (2, 1), (2, 4), (16, 1)])]
fn the_kernel_sees_the_cluster_of_its_launch(gpu: &Gpu, x: u32, y: u32) {
    let kernels = gpu.compile(Source::inline(WHERE_AM_I));
    let mut ranks = gpu.output::<u32>(16 * 4);
    let mut extents = gpu.output::<u32>(3);
    launch!(kernels, where_am_i<<<(16, 4), 1, 64, cluster = (x, y)>>>(&mut ranks, &mut extents));
    let rank = |block: u32| block / 16 % y * x + block % 16 % x;
    unit_check!(ranks, Vec::from_iter((0..16 * 4).map(rank)));
    unit_check!(extents, [x, y, 1]);
}

#[gpu_test(min_sm = 90)]
fn a_cluster_may_be_the_kernels_own_or_cooperative(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(KERNELS));
    let mut out = gpu.output::<i32>(4);
    launch!(kernels, pairs<<<4, 1>>>(&mut out));
    launch!(kernels, pairs<<<4, 1, cluster = 2>>>(&mut out));
    launch!(kernels, dependent dependent<<<4, 1, cluster = 2>>>(&mut out));
    launch!(kernels, cooperative dependent<<<4, 1, cluster = 4>>>(&mut out));
    unit_check!(out, [5; 4]);
}

const PIPELINE: &str = r#"
    __device__ int seven = 7;
    __global__ void produce(int* value) {
        asm volatile("griddepcontrol.launch_dependents;");
        *value = seven;
    }
    __global__ void consume(const int* value, int* out, bool waits) {
        if (waits) asm volatile("griddepcontrol.wait;" ::: "memory");
        *out = *value + 1;
    }
    __global__ void idle() {}"#;

#[gpu_test(min_sm = 90)]
fn a_dependent_launch_that_waits_sees_its_prerequisites_result(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(PIPELINE));
    let mut value = gpu.output::<i32>(1);
    let mut out = gpu.output::<i32>(1);
    launch!(kernels, produce<<<1, 1>>>(&mut value));
    launch!(kernels, dependent consume<<<1, 1>>>(&value, &mut out, true));
    unit_check!(out, [8]);
}

#[gpu_test(simulate(sm_90))]
fn only_a_dependent_launch_that_comes_next_overlaps_its_prerequisite(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(PIPELINE));
    let after = |between: &dyn Fn()| {
        let mut value = gpu.output::<i32>(1);
        let mut out = gpu.output::<i32>(1);
        launch!(kernels, produce<<<1, 1>>>(&mut value));
        launch!(kernels, consume<<<1, 1>>>(&value, &mut out, false));
        launch!(kernels, produce<<<1, 1>>>(&mut value));
        between();
        try_launch!(kernels, dependent consume<<<1, 1>>>(&value, &mut out, false))
    };
    let too_early = ErrorKind::Fault(FindingKind::DependentLaunch);
    assert_refused(after(&|| ()), too_early, &["griddepcontrol.wait"]);
    after(&|| launch!(kernels, idle<<<1, 1>>>())).unwrap();
    assert_refused(after(&|| drop(gpu.upload(&[1]))), too_early, &[]);
    after(&|| kernels.set("seven", &[7])).unwrap();
}
