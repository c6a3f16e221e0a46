//! HIP's host code, through `call_host!`.

use gputest::prelude::*;

use crate::assert_refused;

fn launchers(gpu: &Gpu) -> Module {
    gpu.compile(Source::file("tests/hip/launcher.hip").with_nvcc())
}

#[gpu_typed_test(f16, f32)]
fn a_launcher_uses_memory_symbols_streams_and_events<T: Element>(gpu: &Gpu) {
    let x = gpu.upload(&Vec::from_iter((0..100).map(|i| T::round_from(i.into()))));
    let mut mean = gpu.output::<f32>(1);
    call_host!(launchers(gpu), mean_plus_one<T>(&x, &mut mean, 100, true, Null));
    unit_check!(mean, [50.5]);
}

#[gpu_test]
fn a_launcher_copies_through_pinned_memory(gpu: &Gpu) {
    let mut y = gpu.output::<i32>(2);
    call_host!(launchers(gpu), copy_about(&gpu.upload(&[5, 6]), &mut y));
    unit_check!(y, [32, 6]);
}

#[test]
#[should_panic(expected = "undefined")]
fn one_that_does_not_clear_its_scratch_memory_fails() {
    let gpu = Gpu::simulator();
    let mut mean = gpu.output::<f32>(1);
    call_host!(launchers(&gpu), mean_plus_one<f32>(&gpu.zeros::<f32>(100), &mut mean, 100, false, Null));
    unit_check!(mean, [1.0]);
}

#[test]
fn an_overrun_is_found_at_the_kernels_line() {
    let gpu = Gpu::simulator();
    let (x, mut mean) = (gpu.zeros::<f32>(99), gpu.output::<f32>(1));
    assert_refused(
        try_call_host!(launchers(&gpu), mean_plus_one<f32>(&x, &mut mean, 100, true, Null)),
        ErrorKind::Fault(FindingKind::OutOfBounds),
        &["`&x`", "tests/hip/launcher.hip:10"],
    );
}

#[gpu_test]
fn a_launch_that_is_refused_fails_the_call(gpu: &Gpu) {
    let (sum, mut mean) = (gpu.zeros::<f32>(1), gpu.output::<f32>(1));
    let error = try_call_host!(launchers(gpu), launch_too_wide(&sum, &mut mean)).unwrap_err();
    assert!(error.to_string().contains("cudaErrorInvalid"), "{error}");
}

/// nvcc reads a source once more for the host, and CUDA's headers then declare more.
#[gpu_test]
fn every_header_compiles_for_the_host_too(gpu: &Gpu) {
    let text = "#include \"tests/hip/language.hip\"\n\
                void run(int* x) { hipLaunchKernelGGL(reverse, 1, 2, 8, 0, x, true); }";
    let mut x = gpu.upload(&[1, 2]);
    call_host!(gpu.compile(Source::hip(text).with_nvcc()), run(&mut x));
    unit_check!(x, [2, 1]);
}
