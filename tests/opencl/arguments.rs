//! A kernel's arguments, and `local` ones above all.

use gputest::prelude::*;

use crate::assert_refused;

const FILE: &str = "tests/opencl/arguments.cl";

#[derive(Clone, Copy, DeviceValue)]
#[repr(C)]
struct Settings {
    count: i32,
    scale: f32,
}

const SETTINGS: Settings = Settings {
    count: 2,
    scale: 2.0,
};

#[gpu_test]
fn global_and_constant_buffers_structs_and_scalars_are_passed(gpu: &Gpu) {
    let x = gpu.upload(&[0.0f32, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 3.0]);
    let mut y = gpu.output::<f32>(2);
    launch!(gpu.compile(FILE), kinds<<<1, 4>>>(&x, &gpu.upload(&[1u32, 0]), SETTINGS, 200u8, &mut y));
    unit_check!(y, [216.0, 222.0]);
}

#[gpu_test]
fn a_wrong_type_is_refused_in_opencls_words(gpu: &Gpu) {
    let (x, picks) = (gpu.zeros::<f16>(8), gpu.zeros::<i32>(2));
    assert_refused(
        try_launch!(gpu.compile(FILE), kinds<<<1, 1>>>(&x, &picks, 1i32, 1i8, LocalMemory(4))),
        ErrorKind::Argument,
        &[
            "argument 1 (`&x`) is `&Buffer<f16>`, but the kernel takes `global float4*`",
            "argument 2 (`&picks`) is `&Buffer<i32>`, but the kernel takes `constant Index*`",
            "is `i32`, of 4 bytes, but the kernel takes 8",
            "is `i8`, but the kernel takes `uchar`",
            "is `LocalMemory`, which only a `local` pointer",
        ],
    );
}

#[gpu_test(saved_as_ptx = [false, true], bytes = [512, 60_000])]
fn local_arguments_overlap_nothing(gpu: &Gpu, saved_as_ptx: bool, bytes: usize) {
    let mut kernels = gpu.compile(FILE);
    if saved_as_ptx {
        kernels = gpu.compile(Source::ptx(kernels.ptx()));
    }
    let mut y = gpu.output::<i32>(2 * 63);
    launch!(kernels, mirror<<<2, 63>>>(LocalMemory(63), &mut y, LocalMemory(bytes), 1));
    unit_check!(
        y,
        Vec::from_iter((0..2 * 63).map(|i| 10_101 * (62 - i % 63)))
    );
}

#[test]
fn an_overrun_of_either_local_argument_is_found() {
    let gpu = Gpu::simulator();
    let kernels = gpu.compile(FILE);
    let mut y = gpu.output::<i32>(64);
    for (a, b, name, line) in [(63, 512, "`a`", ":16"), (64, 504, "`b`", ":17")] {
        assert_refused(
            try_launch!(kernels, mirror<<<1, 64>>>(LocalMemory(a), &mut y, LocalMemory(b), 1)),
            ErrorKind::Fault(FindingKind::OutOfBounds),
            &[name, &format!("at {FILE}{line}"), "thread (63, 0, 0)"],
        );
    }
}

#[test]
fn a_missing_barrier_is_a_race() {
    let gpu = Gpu::simulator();
    let mut y = gpu.output::<i32>(64);
    assert_refused(
        try_launch!(gpu.compile(FILE), mirror<<<1, 64>>>(LocalMemory(64), &mut y, LocalMemory(512), 0)),
        ErrorKind::Fault(FindingKind::Race),
        &[
            "`own`",
            "arguments.cl:18",
            "arguments.cl:20",
            "| own[i] = 10000 * i;",
        ],
    );
}

#[gpu_test]
fn a_local_pointer_takes_only_local_memory_that_the_card_has(gpu: &Gpu) {
    let kernels = gpu.compile(FILE);
    let mut y = gpu.zeros::<i32>(1);
    let launch = try_launch!(kernels, count<<<1, 1>>>(&mut y, &mut y));
    assert_refused(
        launch,
        ErrorKind::Argument,
        &["`local int*`, for which pass `LocalMemory(bytes)`"],
    );
    let launch = try_launch!(kernels, count<<<1, 1>>>(LocalMemory(0), &mut y));
    assert_refused(launch, ErrorKind::Argument, &["has no bytes"]);
    for bytes in [1 << 20, usize::MAX] {
        let launch = try_launch!(kernels, count<<<1, 1>>>(LocalMemory(bytes), &mut y));
        assert_refused(
            launch,
            ErrorKind::LaunchConfig,
            &[&format!("{bytes} bytes")],
        );
    }
}

#[gpu_test]
fn launches_of_any_local_size_share_the_programs_variables(gpu: &Gpu) {
    let kernels = gpu.compile(FILE);
    let mut y = gpu.zeros::<i32>(1);
    for bytes in [4, 8, 4] {
        launch!(kernels, count<<<1, 1>>>(LocalMemory(bytes), &mut y));
    }
    unit_check!(y, [30]);
    assert_eq!(kernels.get::<i32>("launches"), [30]);
}

#[gpu_test]
fn a_required_work_group_size_binds(gpu: &Gpu) {
    let kernels = gpu.compile(FILE);
    let mut y = gpu.output::<i32>(16);
    assert_refused(
        try_launch!(kernels, fixed<<<1, 16>>>(&mut y)),
        ErrorKind::LaunchConfig,
        &["8, 2, 1"],
    );
    launch!(kernels, fixed<<<1, (8, 2)>>>(&mut y));
    unit_check!(y, [1; 16]);
}
