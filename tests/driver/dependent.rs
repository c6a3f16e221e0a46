//! Which launch a programmatic dependent launch may overlap.

use std::sync::Arc;

use cudarc::driver::sys::{
    self, CUdeviceptr, CUfunction, CUgraphInstantiate_flags, CUlaunchAttributeID,
    CUstreamCaptureMode,
};
use cudarc::driver::{CudaStream, result};
use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};
use crate::host::{BYTES, N, Outcome, assert_found, clear, download, hold, order};

const KERNELS: &str = r#"
    extern "C" __global__ void produce(int* x) {
        asm volatile("griddepcontrol.launch_dependents;");
        x[threadIdx.x] = 1;
    }
    extern "C" __global__ void hasty(int* x) { x[threadIdx.x] += 1; }
    extern "C" __global__ void patient(int* x) {
        asm volatile("griddepcontrol.wait;" ::: "memory");
        x[threadIdx.x] += 1;
    }"#;

struct Chain {
    stream: Arc<CudaStream>,
    module: sys::CUmodule,
    x: CUdeviceptr,
}

impl Chain {
    fn new(gpu: &Gpu) -> Self {
        let stream = gpu.stream().fork().unwrap();
        let ptx = std::ffi::CString::new(gpu.compile(Source::inline(KERNELS)).ptx()).unwrap();
        let x = stream.alloc_zeros::<i32>(2 * N).unwrap().leak();
        stream.synchronize().unwrap();
        // SAFETY: the text ends with a NUL.
        let module = unsafe { result::module::load_data(ptx.as_ptr().cast()) }.unwrap();
        Self { stream, module, x }
    }

    fn function(&self, name: &str) -> Outcome<CUfunction> {
        // SAFETY: the module is never unloaded.
        unsafe { result::module::get_function(self.module, std::ffi::CString::new(name).unwrap()) }
    }

    fn launch(&self, name: &str, is_dependent: bool) -> Outcome {
        // SAFETY: zeros are a valid attribute.
        let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        attribute.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attribute.value.programmaticStreamSerializationAllowed = is_dependent.into();
        let config = sys::CUlaunchConfig {
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: N as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: self.stream.cu_stream(),
            attrs: &mut attribute,
            numAttrs: 1,
        };
        let mut arguments = [std::ptr::from_ref(&self.x).cast_mut().cast()];
        let function = self.function(name)?;
        // SAFETY: every kernel takes this argument. The faulty one runs only on the simulator.
        unsafe {
            sys::cuLaunchKernelEx(
                &config,
                function,
                arguments.as_mut_ptr(),
                std::ptr::null_mut(),
            )
        }
        .result()
    }

    /// `produce`, then `between`, then a dependent launch of `consumer`.
    fn run(&self, between: impl FnOnce() -> Outcome, consumer: &str) -> Outcome {
        self.launch("produce", false)?;
        between()?;
        self.launch(consumer, true)
    }

    fn in_a_graph(&self, work: impl FnOnce() -> Outcome) -> Outcome<cudarc::driver::CudaGraph> {
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        self.stream.begin_capture(mode)?;
        work()?;
        Ok(self.stream.end_capture(flags)?.unwrap())
    }

    #[track_caller]
    fn assert_right(&self) {
        assert_eq!(download(&self.stream, self.x).unwrap(), [2; N]);
    }
}

fn nothing() -> Outcome {
    Ok(())
}

#[gpu_test(min_sm = 90)]
fn a_launch_that_waits_passes(gpu: &Gpu) {
    let chain = Chain::new(gpu);
    chain.run(nothing, "patient").unwrap();
    chain.assert_right();
    let graph = chain.in_a_graph(|| chain.run(nothing, "patient")).unwrap();
    graph.launch().unwrap();
    chain.assert_right();
}

#[gpu_test(simulate(sm_90))]
#[ignore = "another test's wait could hide the fault, so `each_overlap_is_found` gives it a process"]
fn an_early_access(gpu: &Gpu) {
    let chain = Chain::new(gpu);
    let assert_named = || assert_found(FindingKind::DependentLaunch, &["`hasty`", "produce"]);
    assert!(chain.run(nothing, "hasty").is_err());
    assert_named();

    let graph = chain.in_a_graph(|| chain.run(nothing, "hasty")).unwrap();
    for _ in 0..2 {
        assert!(graph.launch().is_err());
        assert_named();
    }

    let held = hold(&chain.stream).unwrap();
    chain.run(nothing, "hasty").unwrap();
    drop(held);
    assert!(chain.stream.synchronize().is_err());
    assert_named();

    // The default stream waits for every blocking stream, so work on one comes between its launches.
    let blocking = chain.stream.context().per_thread_stream();
    let chain = Chain {
        stream: chain.stream.context().default_stream(),
        ..chain
    };
    let elsewhere = || clear(&blocking, chain.x + BYTES as u64, BYTES);
    chain.run(elsewhere, "hasty").unwrap();
    assert!(chain.run(nothing, "hasty").is_err());
    assert_named();
}

#[test]
fn each_overlap_is_found() {
    let mut command = own_tests("dependent::an_early_access");
    assert_prints(command.arg("--ignored"), &["ok. 1 passed"]);
}

#[gpu_test(simulate(sm_90))]
fn anything_between_two_launches_orders_them(gpu: &Gpu) {
    let chain = Chain::new(gpu);
    let stream = &chain.stream;
    let other = stream.fork().unwrap();
    let betweens: [&dyn Fn() -> Outcome; _] = [
        &|| stream.synchronize(),
        &|| stream.context().synchronize(),
        &|| clear(stream, chain.x + BYTES as u64, BYTES),
        &|| order(stream, &other),
        &|| order(&other, stream),
    ];
    for between in betweens {
        chain.run(between, "hasty").unwrap();
        chain.assert_right();
    }
    chain.launch("produce", false).unwrap();
    chain.launch("hasty", false).unwrap();
    chain.assert_right();
}

#[gpu_test(simulate(sm_90))]
fn no_launch_overlaps_the_edge_of_a_graph(gpu: &Gpu) {
    let chain = Chain::new(gpu);
    chain.launch("produce", false).unwrap();
    let consumer = chain.in_a_graph(|| chain.launch("hasty", true)).unwrap();
    consumer.launch().unwrap();
    chain.assert_right();

    let producer = chain.in_a_graph(|| chain.launch("produce", false)).unwrap();
    producer.launch().unwrap();
    chain.launch("hasty", true).unwrap();
    chain.assert_right();
}
