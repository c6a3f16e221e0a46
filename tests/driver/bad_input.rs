//! What the driver refuses, where a GPU would accept it or crash.

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use cudarc::nvrtc::Ptx;
use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};
use crate::host::{Host, N, download, one_block};

#[gpu_test]
fn a_stale_handle_gets_the_drivers_error() {
    let host = Host::new(&Gpu::simulator());
    let ptx = std::fs::read_to_string("kernels/producers/clang.ptx").unwrap() + "\0";
    let stream = host.a.fork().unwrap().cu_stream();
    let event = host.a.record_event(None).unwrap().cu_event();
    // New objects take the places of those two, and must not answer to their handles.
    let _others = (host.a.fork().unwrap(), host.a.record_event(None).unwrap());
    // SAFETY: the simulator never follows a handle.
    let errors = unsafe {
        let module = result::module::load_data(ptx.as_ptr().cast()).unwrap();
        let kernel = result::module::get_function(module, c"saxpy".into()).unwrap();
        result::module::unload(module).unwrap();
        [
            result::stream::synchronize(stream),
            result::stream::destroy(stream),
            result::event::record(event, host.a.cu_stream()),
            result::event::synchronize(host.a.cu_stream().cast()),
            result::module::unload(module),
            result::launch_kernel(kernel, (1, 1, 1), (1, 1, 1), 0, host.a.cu_stream(), &mut []),
        ]
    };
    assert_eq!(
        errors,
        [Err(DriverError(CUresult::CUDA_ERROR_INVALID_HANDLE)); 6]
    );
}

#[gpu_test]
fn a_file_loads_as_an_editor_saved_it(gpu: &Gpu) {
    let ptx = gpu
        .compile("tests/driver/kernels.cu")
        .ptx()
        .replace('\n', "\r\n");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my kernéls.ptx");
    let mark = if gpu.is_simulator() { "\u{feff}" } else { "" };
    std::fs::write(&path, format!("{mark}{ptx}")).unwrap();
    let mut host = Host::new(gpu);
    host.module = host.a.context().load_module(Ptx::from_file(path)).unwrap();
    let x = host.zeros(N);
    host.run(&host.a, "fill", x, [0, 1]).unwrap();
    assert_eq!(download(&host.a, x).unwrap(), [7; N]);
}

#[gpu_test]
fn a_kernel_that_the_simulator_cannot_run_is_a_finding() {
    let gpu = Gpu::simulator();
    let mut host = Host::new(&gpu);
    let ptx = gpu
        .compile("tests/driver/kernels.cu")
        .ptx()
        .replace("ret;", "pmevent.nonsense 1; ret;");
    host.module = host.a.context().load_module(Ptx::from_src(ptx)).unwrap();
    host.run(&host.a, "fill", host.zeros(N), [0, 1])
        .unwrap_err();
    let findings = gputest::take_findings();
    assert_eq!(findings[0].kind(), ErrorKind::Unsupported);
    assert!(findings[0].to_string().contains("pmevent"), "{findings:?}");
}

#[test]
#[ignore = "`a_refusal_says_what_to_do` reads what it prints"]
fn is_refused() {
    let context = CudaContext::new(0).unwrap();
    let status_of = |image| context.load_module(image).unwrap_err().0;
    for start in [*b"\x7fELF", 0xba55_ed50_u32.to_le_bytes()] {
        let image = Ptx::from_binary([&start[..], &[0; 60]].concat());
        assert_eq!(status_of(image), CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
    }
    let for_hopper = Ptx::from_src(".version 8.0\n.target sm_90\n.address_size 64\n");
    assert_eq!(status_of(for_hopper), CUresult::CUDA_ERROR_INVALID_PTX);
    // SAFETY: the simulator does not read the arguments of a function that it lacks.
    let status = unsafe { sys::cuArrayDestroy(std::ptr::null_mut()) };
    assert_eq!(status, CUresult::CUDA_ERROR_NOT_SUPPORTED);
}

#[test]
fn a_refusal_says_what_to_do() {
    let mut test = own_tests("bad_input::is_refused");
    assert_prints(
        test.arg("--ignored").env("GPUTEST_DEVICE", "sim"),
        &[
            "1 passed",
            "is a cubin",
            "is a fatbin",
            "nvcc --ptx",
            "min_sm = 90",
            "does not support `cuArrayDestroy`",
        ],
    );
}

/// Loads and launches a kernel with 64 KiB of static shared memory. It gives the dynamic bytes that
/// the kernel may have too.
fn with_much_static_shared_memory(gpu: &Gpu) -> Result<i32, DriverError> {
    let ptx = Ptx::from_src(
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry store() {
            .shared .align 4 .b8 tile[65536];
            st.volatile.shared.u32 [tile + 65532], 1;
            ret;
        }",
    );
    let stream = gpu.stream();
    let kernel = stream.context().load_module(ptx)?.load_function("store")?;
    // SAFETY: the kernel takes no argument.
    unsafe { stream.launch_builder(&kernel).launch(one_block(0)) }?;
    kernel.get_attribute(sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
}

#[gpu_test(min_sm = 90)]
fn hopper_takes_over_48_kib_of_static_shared_memory(gpu: &Gpu) {
    assert_eq!(with_much_static_shared_memory(gpu), Ok(166_912));
}

#[gpu_test]
fn an_earlier_card_refuses_that(gpu: &Gpu) {
    let refusal = Err(DriverError(CUresult::CUDA_ERROR_INVALID_PTX));
    assert_eq!(
        with_much_static_shared_memory(gpu) == refusal,
        gpu.sm() < 90
    );
}
