//! Each instance of a template is compiled on its own, and yet a module is one program.

use gputest::ErrorKind;
use gputest::prelude::*;

use crate::rejection::assert_rejects;
use crate::{assert_refused, for_compiler};

fn inline(gpu: &Gpu, text: &str, nvcc: bool) -> Module {
    gpu.compile(for_compiler(Source::inline(text), nvcc))
}

#[gpu_test(nvcc = [false, true])]
fn a_variable_outlives_kernels_that_lack_it(gpu: &Gpu, nvcc: bool) {
    let kernels = inline(
        gpu,
        "template <class T> __device__ T sum;
        namespace v2 { namespace { __device__ int hidden; } }
        static __device__ int& count(int) { static int n; return n; }
        static __device__ int& count(float) { static int n = 100; return n; }
        template <int N> __global__ void add() { sum<int> += N, v2::hidden += 2 * N, count(0)++, count(0.f)--; }
        template <int> static __global__ void idle() {}
        template <class T> __global__ void report(T* out) {
            out[0] = sum<int>, out[1] = v2::hidden, out[2] = count(0), out[3] = count(0.f);
        }",
        nvcc,
    );
    let mut out = gpu.output::<i64>(4);
    launch!(kernels, add<3><<<1, 1>>>());
    launch!(kernels, idle<0><<<1, 1>>>());
    launch!(kernels, add<4><<<1, 1>>>());
    launch!(kernels, report<i64><<<1, 1>>>(&mut out));
    unit_check!(out, [7i64, 14, 2, 98]);
    assert_eq!(kernels.get::<i32>("sum<int>"), [7]);
    assert_eq!(kernels.get::<i32>("v2::hidden"), [14]);
}

#[gpu_test(nvcc = [false, true])]
fn a_pointer_to_a_variable_is_good_in_every_instance(gpu: &Gpu, nvcc: bool) {
    let kernels = inline(
        gpu,
        "__device__ int cells[4];
        __constant__ int factors[2] = {2, 3};
        struct __attribute__((packed)) Tagged { char tag; int* cell; };
        template <int N> __device__ int* chosen = cells + N;
        template <int N> __device__ Tagged tagged = {1, cells + N};
        __global__ void point(const int** places) { places[0] = cells + 1, places[1] = factors + 1; }
        template <int N> __global__ void store(const int** places, int* offset) {
            *(int*)places[0] = *places[1], *chosen<N> = 7, *tagged<N + 1>.cell = 8;
            *offset = places[0] - cells;
        }",
        nvcc,
    );
    let mut places = gpu.zeros::<u64>(2);
    let mut offset = gpu.output::<i32>(1);
    launch!(kernels, point<<<1, 1>>>(&mut places));
    launch!(kernels, store<2><<<1, 1>>>(&places, &mut offset));
    unit_check!(kernels.get::<i32>("cells"), [0, 3, 7, 8]);
    unit_check!(offset, [1]);
}

#[gpu_test(nvcc = [false, true])]
fn the_host_reaches_a_template_before_any_kernel_does(gpu: &Gpu, nvcc: bool) {
    let kernels = inline(
        gpu,
        "template <class T> __constant__ T bias[2] = {1, 2};
        template <class T, int> __global__ void total(T* out) { *out = bias<T>[0] + bias<T>[1]; }",
        nvcc,
    );
    let mut out = gpu.output::<u64>(1);
    kernels.set("bias<size_t>", &[10u64]);
    launch!(kernels, total<usize, 0><<<1, 1>>>(&mut out));
    unit_check!(out, [12u64]);
    kernels.set("bias<size_t>", &[20u64]);
    launch!(kernels, total<usize, 0><<<1, 1>>>(&mut out));
    unit_check!(out, [22u64]);
    assert_eq!(kernels.get::<f32>("bias<float>"), [1.0, 2.0]);
    assert_refused(
        kernels.try_get::<f32>("bais<float>"),
        ErrorKind::UnknownName,
        &["`bias<float>`"],
    );
}

#[gpu_test(nvcc = [false, true])]
fn a_function_pointer_is_good_in_every_instance(gpu: &Gpu, nvcc: bool) {
    let kernels = inline(
        gpu,
        "using Step = int (*)(int);
        __device__ int negate(int x) { return -x; }
        __device__ int square(int x) { return x * x; }
        template <int N> __device__ int times(int x) { return N * x; }
        __device__ Step steps[4] = {negate};
        __global__ void choose_square() { steps[1] = square; }
        template <int N, int AT> __global__ void choose() { steps[AT] = times<N>; }
        __global__ void apply(int* out) { out[threadIdx.x] = steps[threadIdx.x](5); }
        template <class T> __global__ void apply_as(T* out) {
            Step step = steps[threadIdx.x];
            out[threadIdx.x] = step(5) + 1000 * (step == square);
        }",
        nvcc,
    );
    let mut out = gpu.zeros::<i32>(4);
    launch!(kernels, choose_square<<<1, 1>>>());
    launch!(kernels, apply<<<1, 2>>>(&mut out));
    launch!(kernels, apply_as<i32><<<1, 2>>>(&mut out));
    unit_check!(out, [-5, 1025, 0, 0]);
    launch!(kernels, choose<3, 2><<<1, 1>>>());
    launch!(kernels, choose<4, 3><<<1, 1>>>());
    launch!(kernels, apply<<<1, 4>>>(&mut out));
    unit_check!(out, [-5, 25, 15, 20]);
    launch!(kernels, apply_as<i32><<<1, 4>>>(&mut out));
    unit_check!(out, [-5, 1025, 15, 20]);
}

#[gpu_test(nvcc = [false, true])]
fn an_object_keeps_its_virtual_functions_in_every_instance(gpu: &Gpu, nvcc: bool) {
    let kernels = inline(
        gpu,
        "struct Shape { __device__ virtual int corners() const = 0; };
        struct Circle : Shape { __device__ int corners() const override { return 0; } };
        template <int N> struct Polygon : Shape { __device__ int corners() const override { return N; } };
        __global__ void make_circle(Shape** shapes) { shapes[0] = new Circle; }
        template <int N> __global__ void make(Shape** shapes) { shapes[N - 2] = new Polygon<N>; }
        template <class T> __global__ void count(Shape** shapes, T* out) { out[threadIdx.x] = shapes[threadIdx.x]->corners(); }",
        nvcc,
    );
    let mut shapes = gpu.zeros::<u64>(3);
    let mut out = gpu.output::<i32>(3);
    launch!(kernels, make_circle<<<1, 1>>>(&mut shapes));
    launch!(kernels, make<3><<<1, 1>>>(&mut shapes));
    launch!(kernels, count<i32><<<1, 2>>>(&shapes, &mut out));
    launch!(kernels, make<4><<<1, 1>>>(&mut shapes));
    launch!(kernels, count<i32><<<1, 3>>>(&shapes, &mut out));
    unit_check!(out, [0, 3, 4]);
}

#[gpu_test]
fn a_variable_may_be_named_like_an_opcode_or_a_register(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        r#"__device__ int ret = 1, param0 = 2, t = 4;
        __device__ __noinline__ int twice(int x) { return 2 * x; }
        template <int> __global__ void sum(int* out) {
            int eight;
            asm volatile("{ .reg .b32 s, t;\n mov.b32 t, 8; mov.b32 %0, t; }" : "=r"(eight));
            *out = ret + twice(param0) + t + eight;
        }"#,
        false,
    );
    let mut out = gpu.output::<i32>(1);
    kernels.set("t", &[100]);
    launch!(kernels, sum<0><<<1, 1>>>(&mut out));
    unit_check!(out, [113]);
}

#[test]
fn an_undefined_value_stays_so_for_kernels_and_for_the_host() {
    let gpu = Gpu::simulator();
    let kernels = inline(
        &gpu,
        "__device__ float saved[2];
        template <int> __global__ void save() { __shared__ volatile float tile[1]; saved[0] = 1, saved[1] = tile[0]; }
        template <int I> __global__ void load(float* out) { *out = saved[I]; }",
        false,
    );
    let mut out = gpu.output::<f32>(1);
    launch!(kernels, save<0><<<1, 1>>>());
    launch!(kernels, load<1><<<1, 1>>>(&mut out));
    assert_eq!(verify(&out, &[0f32], Tolerance::exact()).mismatches(), 1);
    let saved = kernels.get::<f32>("saved");
    assert!(saved[0] == 1.0 && saved[1].is_nan(), "{saved:?}");
    assert_rejects(&["`tile`"], || unit_check!(saved, [1.0, 0.0]));
}

#[gpu_test]
fn a_table_has_one_address_however_many_instances_use_it(gpu: &Gpu) {
    let kernels = inline(
        gpu,
        "__device__ float table[8 << 20];
        template <int I> __global__ void locate(unsigned long long* out) { table[I] = I, out[I] = (size_t)table; }",
        false,
    );
    let mut addresses = gpu.output::<u64>(10);
    for i in 0..10 {
        launch!(kernels, locate<{i}><<<1, 1>>>(&mut addresses));
    }
    let addresses = addresses.to_vec();
    assert_eq!(addresses, [addresses[0]; 10]);
    assert_eq!(kernels.get::<f32>("table")[7..11], [7.0, 8.0, 9.0, 0.0]);
}

#[test]
fn an_overrun_of_a_shared_variable_names_it_and_its_line() {
    let gpu = Gpu::simulator();
    let source =
        "__device__ int cells[4];\ntemplate <int> __global__ void store(int i) { cells[i] = 1; }";
    assert_refused(
        try_launch!(inline(&gpu, source, false), store<0><<<1, 1>>>(4)),
        ErrorKind::Fault(gputest::FindingKind::OutOfBounds),
        &["`cells`", ".cu:2"],
    );
}
