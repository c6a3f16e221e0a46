//! The card that the driver describes, and what that card and its assembler refuse.

use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaFunction, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use gputest::prelude::*;

fn load(gpu: &Gpu, ptx: &str, kernel: &str) -> Result<CudaFunction, DriverError> {
    gpu.stream()
        .context()
        .load_module(Ptx::from_src(ptx))?
        .load_function(kernel)
}

#[gpu_test(simulate(sm_70, sm_75, sm_86, sm_90a, sm_120))]
fn the_attributes_are_those_of_the_simulated_card(gpu: &Gpu) {
    let asked = [
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
    ];
    let expected = match gpu.sm() {
        70 => [7, 96 << 10, 96 << 10, 2048],
        75 => [7, 64 << 10, 64 << 10, 1024],
        86 => [8, 99 << 10, 100 << 10, 1536],
        90 => [9, 227 << 10, 228 << 10, 2048],
        _ => [12, 99 << 10, 100 << 10, 1536],
    };
    assert_eq!(
        asked.map(|name| gpu.stream().context().attribute(name).unwrap()),
        expected
    );
}

#[gpu_test(simulate(sm_89, sm_90, sm_100))]
fn ptx_for_sm_90a_loads_only_on_sm_90(gpu: &Gpu) {
    let ptx = ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .entry k() { ret; }";
    let refusal = (gpu.sm() != 90).then_some(DriverError(CUresult::CUDA_ERROR_INVALID_PTX));
    assert_eq!(load(gpu, ptx, "k").err(), refusal);
}

#[gpu_test(min_sm = 80, bytes = [8, 16])]
fn what_the_assembler_refuses_is_invalid_ptx(gpu: &Gpu, bytes: u32) {
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .visible .entry k() {{ .reg .b64 a; cp.async.cg.shared.global [a], [a], {bytes}; }}"
    );
    let refusal = (bytes != 16).then_some(DriverError(CUresult::CUDA_ERROR_INVALID_PTX));
    assert_eq!(load(gpu, &ptx, "k").err(), refusal);
}

#[gpu_test]
fn a_kernels_registers_limit_its_block(gpu: &Gpu) {
    let module = gpu.compile(Source::file("tests/runtime/hoard.cu").define("REGISTERS", 100));
    let kernel = load(gpu, module.ptx(), "hoard").unwrap();
    assert_eq!(
        (kernel.num_regs(), kernel.max_threads_per_block()),
        (Ok(100), Ok(512))
    );
    let resident =
        |threads| kernel.occupancy_max_active_blocks_per_multiprocessor(threads, 0, None);
    assert_eq!([128, 512, 513].map(resident), [Ok(4), Ok(1), Ok(0)]);

    let stream = gpu.stream();
    let input = stream.clone_htod(&[5]).unwrap();
    let mut out = stream.alloc_zeros::<i32>(513).unwrap();
    let mut launch = |threads| {
        let config = LaunchConfig {
            grid_dim: (1, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: these are the kernel's two arguments, and each thread has an element of `out`.
        unsafe {
            stream
                .launch_builder(&kernel)
                .arg(&input)
                .arg(&mut out)
                .launch(config)
        }
        .map(drop)
    };
    assert_eq!(launch(512), Ok(()));
    assert_eq!(
        launch(513),
        Err(DriverError(CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES))
    );
}
