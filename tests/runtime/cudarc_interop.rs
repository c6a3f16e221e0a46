//! Buffers, slices and streams shared with cudarc, in a crate that has no `simulate_cuda!`.

use gputest::cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use gputest::cudarc::nvrtc::Ptx;
use gputest::prelude::*;

use crate::assert_refused;
use crate::child::{assert_prints, own_tests};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[gpu_test]
fn a_buffer_is_an_argument_of_a_cudarc_launch(gpu: &Gpu) -> Outcome {
    let stream = gpu.stream();
    let saxpy = stream
        .context()
        .load_module(Ptx::from_file("kernels/producers/clang.ptx"))?
        .load_function("saxpy")?;
    let (x, mut y) = (
        gpu.upload(&[0.0f32, 1.0, 2.0]).slice(1..),
        gpu.upload(&[10.0f32, 20.0]),
    );
    // SAFETY: these are the kernel's parameters.
    unsafe {
        stream
            .launch_builder(&saxpy)
            .arg(&2f32)
            .arg(&x)
            .arg(&mut y)
            .arg(&2)
            .launch(LaunchConfig::for_num_elems(2))
    }?;
    unit_check!(y, [12.0, 24.0]);
    Ok(())
}

#[gpu_test(own_stream = [false, true])]
fn a_slice_is_either_side_of_a_check(gpu: &Gpu, own_stream: bool) -> Outcome {
    let stream = if own_stream {
        gpu.stream().context().new_stream()?
    } else {
        gpu.stream()
    };
    let mut values: Vec<f32> = gpu.rng().uniform(1 << 20, -1.0..1.0);
    let slice = stream.clone_htod(&values)?;
    unit_check!(slice, gpu.upload(&values));
    unit_check!(values[5..], slice.slice(5..));

    values[777_777] += 1.0;
    assert_eq!(
        verify(&gpu.upload(&values), &slice, Tolerance::exact()).first_mismatch(),
        Some(777_777)
    );
    Ok(())
}

const KERNELS: &str = r#"
    __device__ int offset;
    extern "C" __global__ void gather(const int* const* from, int* to) { to[threadIdx.x] = *from[threadIdx.x] + offset; }
    extern "C" __global__ void twice(int* x) { x[threadIdx.x] *= 2; }"#;

/// The cases run side by side, and many of their simulators start at the same addresses.
#[gpu_test(first = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11])]
fn what_was_made_before_the_stream_keeps_its_address(gpu: &Gpu, first: i32) -> Outcome {
    let values: Vec<_> = (first..first + 40).collect();
    let buffers: Vec<_> = values.iter().map(|&value| gpu.upload(&[value])).collect();
    let pointers = gpu.upload(
        &buffers
            .iter()
            .map(|buffer| buffer.ptr())
            .collect::<Vec<_>>(),
    );
    let kernels = gpu.compile(Source::inline(KERNELS));
    kernels.set("offset", &[100]);

    let stream = gpu.stream();
    let gather = stream
        .context()
        .load_module(Ptx::from_src(kernels.ptx()))?
        .load_function("gather")?;
    let mut gathered = stream.alloc_zeros::<i32>(40)?;
    // SAFETY: these are the kernel's parameters.
    unsafe {
        stream
            .launch_builder(&gather)
            .arg(&pointers)
            .arg(&mut gathered)
            .launch(block_of(40))
    }?;
    unit_check!(gathered, values);

    let mut shifted = gpu.output::<i32>(40);
    launch!(kernels, gather<<<1, 40>>>(&pointers, &mut shifted));
    unit_check!(
        shifted,
        values.iter().map(|value| value + 100).collect::<Vec<_>>()
    );
    Ok(())
}

fn block_of(threads: u32) -> LaunchConfig {
    LaunchConfig {
        block_dim: (threads, 1, 1),
        ..LaunchConfig::for_num_elems(1)
    }
}

#[gpu_test]
fn host_code_may_make_its_own_context_first(gpu: &Gpu) -> Outcome {
    let stream = CudaContext::new(0)?.default_stream();
    assert_eq!(stream.clone_dtoh(&gpu.upload(&[1, 2]))?, [1, 2]);
    unit_check!(stream.clone_htod(&[3, 4])?, [3, 4]);
    Ok(())
}

#[gpu_test]
fn a_simulator_keeps_its_detectors_once_it_has_a_stream() {
    let gpu = Gpu::simulator();
    let kernels = gpu.compile(Source::inline(KERNELS));
    let mut garbage = gpu.output::<i32>(2);
    launch!(kernels, twice<<<1, 2>>>(&mut garbage));
    let mut x = gpu.upload(&[1, 2]);
    let stream = gpu.stream();

    let report = verify(&garbage, &[0, 0], Tolerance::exact()).to_string();
    assert!(report.contains("x[threadIdx.x] *= 2;"), "{report}");
    let overrun = try_launch!(kernels, twice<<<1, 2>>>(&mut x.slice_mut(..1)));
    assert_refused(
        overrun,
        ErrorKind::Fault(FindingKind::OutOfBounds),
        &["argument 1"],
    );
    assert_eq!(stream.clone_dtoh(&x).unwrap(), [2, 2]);
}

#[gpu_test]
#[ignore = "another test's wait could hide the fault, so the test below gives it a process"]
fn checks_what_another_stream_writes() -> Outcome {
    let gpu = Gpu::simulator();
    let other = gpu.stream().fork()?;
    let ptx = Ptx::from_src(gpu.compile(Source::inline(KERNELS)).ptx());
    let twice = other.context().load_module(ptx)?.load_function("twice")?;
    let mut x = gpu.upload(&[1, 2]);
    // SAFETY: this is the kernel's parameter.
    unsafe { other.launch_builder(&twice).arg(&mut x).launch(block_of(2)) }?;
    unit_check!(x, [2, 4]);
    Ok(())
}

#[test]
fn a_check_races_with_a_stream_that_nothing_has_waited_for() {
    let mut test = own_tests("checks_what_another_stream_writes");
    assert_prints(
        test.arg("--ignored"),
        &["1 failed", "race in host code", "written by kernel `twice`"],
    );
}
