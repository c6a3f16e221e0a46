//! What HIP's headers give a kernel.

use gputest::prelude::*;

use crate::{assert_refused, for_compiler};

fn kernels(gpu: &Gpu, nvcc: bool) -> Module {
    gpu.compile(for_compiler(Source::file("tests/hip/language.hip"), nvcc))
}

#[gpu_test(nvcc = [false, true])]
fn a_thread_knows_its_coordinates(gpu: &Gpu, nvcc: bool) {
    let mut out = gpu.output::<u32>(12);
    launch!(kernels(gpu, nvcc), coordinates<<<(5, 6, 1), (2, 3, 4)>>>(&mut out));
    assert_eq!(out.to_vec(), [1, 2, 3, 4, 5, 0, 2, 3, 4, 5, 6, 1]);
}

#[gpu_test(nvcc = [false, true])]
fn the_warp_functions_need_no_mask(gpu: &Gpu, nvcc: bool) {
    let mut out = gpu.output::<u64>(12 * 32);
    launch!(kernels(gpu, nvcc), warp_functions<<<1, 32>>>(&mut out));

    let of_lane = |lane: u64| {
        let up = lane.checked_sub(2).unwrap_or(lane);
        let down = if lane < 29 { lane + 3 } else { lane };
        let half = 0xffff << (lane / 16 * 16);
        let below = (1 << lane) - 1;
        let above = 0xffff_ffff - (2 * below + 1);
        [
            5,
            lane / 8 * 8 + 1,
            up,
            down,
            lane ^ 1,
            0xaaaa_aaaa,
            1,
            0,
            half,
            below,
            above,
            32,
        ]
    };
    assert_eq!(out.to_vec(), Vec::from_iter((0..32).flat_map(of_lane)));
}

#[gpu_test(nvcc = [false, true])]
fn a_group_synchronises_dynamic_shared_memory(gpu: &Gpu, nvcc: bool) {
    let mut x = gpu.upload(&Vec::from_iter(0..64));
    launch!(kernels(gpu, nvcc), reverse<<<1, 64, 256>>>(&mut x, true));
    unit_check!(x, Vec::from_iter((0..64).rev()));
}

#[gpu_test(nvcc = [false, true])]
fn a_race_is_found_at_its_lines(nvcc: bool) {
    let gpu = Gpu::simulator();
    let mut x = gpu.upload(&Vec::from_iter(0..64));
    assert_refused(
        try_launch!(kernels(&gpu, nvcc), reverse<<<1, 64, 256>>>(&mut x, false)),
        ErrorKind::Fault(FindingKind::Race),
        &[
            "at tests/hip/language.hip:35",
            "at tests/hip/language.hip:37",
        ],
    );
}

#[gpu_typed_test(f16, bf16, f32, f64)]
fn an_unsafe_atomic_adds<T: Element>(gpu: &Gpu) {
    let x = Vec::from_iter((0..64).map(|i| T::round_from(f64::from(i % 4))));
    let mut sum = gpu.zeros::<T>(1);
    launch!(kernels(gpu, false), total<T><<<1, 64>>>(&gpu.upload(&x), &mut sum));
    unit_check!(sum, [96.0]);
}

#[gpu_typed_test(f32, f64)]
fn atomics_find_the_extremes_of_floats<T: Element>(gpu: &Gpu) {
    let x = Vec::from_iter((0..64).map(|i| T::round_from(f64::from(i * 37 % 64 - 40))));
    let mut out = gpu.zeros::<T>(2);
    launch!(kernels(gpu, false), extremes<T><<<1, 64>>>(&gpu.upload(&x), &mut out));
    unit_check!(out, [-40.0, 23.0]);
}

#[gpu_test(nvcc = [false, true])]
fn a_fault_inside_a_header_is_shown_at_the_users_line(nvcc: bool) {
    let gpu = Gpu::simulator();
    let x = gpu.upload(&[1.0f32]);
    let report = assert_refused(
        try_launch!(kernels(&gpu, nvcc), total<f32><<<1, 1>>>(&x, Null)),
        ErrorKind::Fault(FindingKind::NullPointer),
        &["at tests/hip/language.hip:41", "unsafeAtomicAdd(sum"],
    );
    assert!(!report.contains("hip_runtime.h"), "{report}");
}

#[gpu_test(nvcc = [false, true])]
fn the_older_bfloat16_rounds_or_truncates(gpu: &Gpu, nvcc: bool) {
    let x: Vec<f32> = gpu.rng().uniform(64, -9.0..9.0);
    let [mut rounded, mut cut, mut minus_square] = [(); 3].map(|()| gpu.output::<bf16>(64));
    let kernels = kernels(gpu, nvcc);
    launch!(kernels, old_bfloat16<<<1, 64>>>(&gpu.upload(&x), &mut rounded, &mut cut, &mut minus_square));

    let nearest = Vec::from_iter(x.iter().map(|&x| bf16::round_from(x.into())));
    let upper_half = |x: &f32| bf16::from_bits((x.to_bits() >> 16) as u16);
    near_check!(rounded, nearest, ulps = 0);
    near_check!(cut, Vec::from_iter(x.iter().map(upper_half)), ulps = 0);
    near_check!(
        minus_square,
        Vec::from_iter(nearest.iter().map(|x| -x.to_f64().powi(2))),
        ulps = 0
    );
    assert_refused(
        try_launch!(kernels, old_bfloat16<<<1, 1>>>(Null, &mut gpu.output::<f16>(1), Null, Null)),
        ErrorKind::Argument,
        &["takes `hip_bfloat16*`"],
    );
}

#[gpu_test]
fn complex_numbers_multiply(gpu: &Gpu) {
    let mut x = gpu.upload(&[2.0f32, 3.0]);
    launch!(kernels(gpu, false), complex_product<<<1, 1>>>(&mut x));
    unit_check!(x, [3.0, 2.0]);
}

#[gpu_test(nvcc = [false, true])]
fn hip_text_needs_no_include_and_cuda_text_does(gpu: &Gpu, nvcc: bool) {
    const KERNEL: &str = "__global__ void count(int* n) { *n = hipGridDim_x; }";
    let including = format!("#include \"hip/hip_runtime.h\"\n{KERNEL}");
    for source in [Source::hip(KERNEL), Source::inline(including)] {
        let mut n = gpu.output::<i32>(1);
        launch!(gpu.compile(for_compiler(source, nvcc)), count<<<1, 1>>>(&mut n));
        unit_check!(n, [1]);
    }
    let plain = for_compiler(Source::inline(KERNEL), nvcc);
    assert_refused(
        gpu.try_compile(plain),
        ErrorKind::Compile,
        &["hipGridDim_x"],
    );
}

/// A macro for a name that CUDA lacks would fail only when a user came to it.
#[gpu_test]
fn every_name_of_the_runtime_api_stands_for_one_of_cudas(gpu: &Gpu) {
    let header = include_str!("../../gputest-runtime/src/compile/hip/include/hip_runtime_api.h");
    let names = header
        .lines()
        .filter_map(|line| line.strip_prefix("#define hip")?.split(' ').nth(1));
    // Those of CUDA's names that are macros themselves cannot be the subject of a `using`.
    let uses =
        Vec::from_iter(names.map(|name| format!("#ifndef {name}\nusing ::{name};\n#endif\n")));
    assert!(uses.len() > 100);
    let source = |uses: &str| Source::hip(format!("namespace names {{\n{uses}}}")).with_nvcc();
    drop(gpu.compile(source(&uses.concat())));
    assert_refused(
        gpu.try_compile(source("using ::cudaHostMalloc;")),
        ErrorKind::Compile,
        &["cudaHostMalloc"],
    );
}
