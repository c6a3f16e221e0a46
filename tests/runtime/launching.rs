//! What `launch!` takes: extents, template arguments, overloads, pointers and variables.

use gputest::prelude::*;
use gputest::{ErrorKind, FindingKind};

use crate::{assert_refused, for_compiler};

fn inline(gpu: &Gpu, text: &str) -> Module {
    gpu.compile(Source::inline(text))
}

#[gpu_test]
fn dimensions_are_any_integer_or_a_tuple(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        "__global__ void shape(uint3* out) {
            if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z > 0) return;
            out[0] = gridDim, out[1] = blockDim;
        }",
    );
    let mut out = gpu.output::<u32>(6);
    launch!(kernels, shape<<<(2, 3u8, 4usize), (5i64, 6)>>>(&mut out));
    unit_check!(out, [2u32, 3, 4, 5, 6, 1]);
    launch!(kernels, shape<<<64 >> 4, [1, 2, 3]>>>(&mut out));
    unit_check!(out, [4u32, 1, 1, 1, 2, 3]);
}

#[gpu_test]
fn a_buffer_may_be_passed_twice_and_writable_wins(gpu: &Gpu) {
    fn triple(kernels: &Module, x: &mut Buffer<f32>) {
        launch!(kernels, scale<f32><<<1, 32>>>(3.0f32, &x, x, x.len() as i32));
    }
    let (kernels, mut x) = (gpu.compile("kernels/scale.cu"), gpu.upload(&[1.0f32, 2.0]));
    launch!(kernels, scale<f32><<<1, 32>>>(2.0f32, &x, &mut x, x.len() as i32));
    triple(&kernels, &mut x);
    unit_check!(x, [6.0, 12.0]);
}

struct Wide;

impl CudaType for Wide {
    fn cuda_name() -> String {
        "tiles::Tile<8, 2>".to_owned()
    }
}

#[gpu_test(nvcc = [false, true])]
fn a_template_takes_types_and_values(gpu: &Gpu, nvcc: bool) {
    let source = Source::inline(
        "namespace tiles {
            template <int M, int N> struct Tile { static constexpr int size = M * N; };
            template <class T, class Tile, int Add, bool Negate>
            __global__ void size(T* out) { *out = T(float((Negate ? -1 : 1) * Tile::size + Add)); }
        }",
    );
    let kernels = gpu.compile(for_compiler(source, nvcc));
    let add = 3;
    let (mut a, mut b) = (gpu.output::<bf16>(1), gpu.output::<i64>(1));
    launch!(kernels, tiles::size<bf16, Wide, {add + 1}, false><<<1, 1>>>(&mut a));
    launch!(kernels, {format!("tiles::{}", "size")}<i64, Wide, -2, {add > 0}><<<1, 1>>>(&mut b));
    unit_check!(a, [20.0]);
    unit_check!(b, [-18i64]);
}

#[gpu_test]
fn the_arguments_choose_an_overload(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        "__global__ void one(int* p) { *p = 1; } static __global__ void one(float* p) { *p = 1.5f; }",
    );
    let (mut int, mut float) = (gpu.output::<i32>(1), gpu.output::<f32>(1));
    launch!(kernels, one<<<1, 1>>>(&mut int));
    launch!(kernels, one<<<1, 1>>>(&mut float));
    unit_check!(int, [1]);
    unit_check!(float, [1.5]);
    assert_refused(
        try_launch!(kernels, one<<<1, 1>>>(Null)),
        ErrorKind::Argument,
        &["several overloads", "_Z3onePi"],
    );
}

#[derive(Clone, Copy, DeviceValue)]
#[repr(C)]
struct Gather {
    count: u8,
    rows: DevicePtr<DevicePtr<f32>>,
    out: DevicePtr<f32>,
    scale: f16,
}

const GATHER: &str = "#include <cuda_fp16.h>
    struct Gather { unsigned char count; const float* const* rows; float* out; __half scale; };
    __global__ void gather(bool negate, Gather g, const float* bias) {
        int i = threadIdx.x;
        if (i < g.count) g.out[i] = (negate ? -1 : 1) * float(g.scale) * g.rows[i][1] + (bias ? *bias : 0);
    }";

#[gpu_test]
fn a_pointer_keeps_its_buffer_alive(gpu: &Gpu) {
    let rows = [1.0f32, 2.0, 3.0].map(|value| gpu.upload(&[0.0, value]).ptr());
    let mut out = gpu.output::<f32>(3);
    let job = Gather {
        count: 3,
        rows: gpu.upload(&rows).ptr(),
        out: out.ptr_mut(),
        scale: f16::round_from(2.0),
    };
    let kernels = inline(gpu, GATHER);
    launch!(kernels, gather<<<1, 32>>>(true, job, Null));
    unit_check!(out, [-2.0, -4.0, -6.0]);
    launch!(kernels, gather<<<1, 32>>>(false, job, Some(&gpu.upload(&[0.5f32]))));
    unit_check!(out, [2.5, 4.5, 6.5]);
}

#[gpu_test]
fn a_pointer_keeps_its_buffer_guarded(gpu: &Gpu) {
    let rows = gpu.upload(&[gpu.upload(&[0.0f32, 1.0]).ptr(); 3]).ptr();
    let (kernels, scale) = (inline(gpu, GATHER), f16::round_from(1.0));
    let launch = |out| try_launch!(kernels, gather<<<1, 32>>>(false, Gather { count: 3, rows, out, scale }, Null));
    assert_refused(
        launch(gpu.zeros(2).ptr_mut()),
        ErrorKind::Fault(FindingKind::OutOfBounds),
        &["launching.rs"],
    );
    assert_refused(
        launch(gpu.zeros(3).ptr()),
        ErrorKind::Fault(FindingKind::ReadOnlyWrite),
        &["`ptr()`"],
    );
}

#[gpu_test]
fn shared_memory_past_48_kib_is_opted_into(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        "__global__ void far(int* out, int last) {
            extern __shared__ int tile[];
            if (threadIdx.x == 0) tile[last] = 7;
            __syncthreads();
            out[threadIdx.x] = tile[last];
        }",
    );
    let mut out = gpu.output::<i32>(2);
    launch!(kernels, far<<<1, 2, 80_000>>>(&mut out, 19_999));
    unit_check!(out, [7, 7]);
}

#[gpu_test]
fn variables_are_one_for_all_of_a_modules_instances(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        "__constant__ int weights[3] = {1, 2, 3};
        namespace tally { __device__ long long total = 100; }
        __device__ int twice(int x) { return 2 * x; }
        __device__ int (*step)(int) = twice;
        template <int I> __global__ void add() { tally::total += step(weights[I]); }",
    );
    kernels.set("weights", &[10, 20]);
    launch!(kernels, add<0><<<1, 1>>>());
    launch!(kernels, add<2><<<1, 1>>>());
    launch!(kernels, add<0><<<1, 1>>>());
    assert_eq!(kernels.get::<i64>("tally::total"), [146]);
    assert_eq!(kernels.get::<i32>("weights"), [10, 20, 3]);
    assert_refused(
        kernels.try_set("weights", &[0; 4]),
        ErrorKind::Argument,
        &["16 bytes", "has 12"],
    );
    assert_refused(
        kernels.try_get::<i32>("weight"),
        ErrorKind::UnknownName,
        &["`weights`"],
    );
}

#[gpu_test]
fn printing(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        r#"__global__ void say(int* p) { *p = printf("thread %d has %.1f\n", threadIdx.x, 2.5); }"#,
    );
    let mut arguments = gpu.output::<i32>(1);
    launch!(kernels, say<<<1, 1>>>(&mut arguments));
    unit_check!(arguments, [2]);
}

#[test]
fn the_simulators_printf_is_captured_with_the_tests_output() {
    use crate::child::{assert_prints, own_tests};
    let mut tests = own_tests("launching::printing");
    assert!(
        !assert_prints(tests.env("GPUTEST_DEVICE", "sim"), &["1 passed"]).contains("thread 0 has")
    );
    assert_prints(tests.arg("--show-output"), &["thread 0 has 2.5"]);
}
