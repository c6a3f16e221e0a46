//! What only the compiler knows of a kernel's parameters: the fields of structs, and defaults.

use gputest::ErrorKind::Argument;
use gputest::prelude::*;

use crate::{assert_refused, for_compiler};

#[derive(Clone, Copy, Default, DeviceValue)]
#[repr(C)]
struct Two<A, B> {
    first: A,
    second: B,
}

/// Passes `value` to a kernel that takes a `Params`, as `definition` has it.
fn pass(gpu: &Gpu, definition: &str, value: impl DeviceValue) -> Result<(), Error> {
    let text = format!("#include <cuda_fp16.h>\n{definition};\n__global__ void take(Params) {{}}");
    try_launch!(gpu.compile(Source::inline(text)), take<<<1, 1>>>(value))
}

#[gpu_test(nvcc = [false, true])]
fn swapped_fields_are_refused_in_a_value_and_in_a_buffer(gpu: &Gpu, nvcc: bool) {
    let source = Source::inline(
        "template <class T> struct Params { int count; T scale; };
        template <class T> __global__ void value(Params<T> p, T* out) { *out = p.count * p.scale; }
        extern \"C\" __global__ void pointer(const Params<float>* p) {}",
    );
    let kernels = gpu.compile(for_compiler(source, nvcc));
    let right = Two {
        first: 3,
        second: 1.5f32,
    };
    let swapped = Two {
        first: 1.5f32,
        second: 3,
    };
    let mut out = gpu.output::<f32>(1);
    launch!(kernels, value<f32><<<1, 1>>>(right, &mut out));
    launch!(kernels, pointer<<<1, 1>>>(&gpu.upload(&[right])));
    unit_check!(out, [4.5]);
    let cause = ["field `first` is `f32`", "has `int` at byte 0"];
    assert_refused(
        try_launch!(kernels, value<f32><<<1, 1>>>(swapped, &mut out)),
        Argument,
        &cause,
    );
    assert_refused(
        try_launch!(kernels, pointer<<<1, 1>>>(&gpu.upload(&[swapped]))),
        Argument,
        &cause,
    );
}

#[gpu_test]
fn a_wrong_field_is_found_at_any_depth(gpu: &Gpu) {
    let halves = gpu.zeros::<f16>(1).ptr();
    let nested = "struct Inner { __half h; float x[2]; }; struct Params { int n; Inner inner; }";
    let wrong = Two::<i32, Two<f16, [i32; 2]>>::default();
    assert_refused(
        pass(gpu, nested, wrong),
        Argument,
        &["`second.second[0]` is `i32`, at byte 8"],
    );
    let wrong = Two::<i32, Two<bf16, [f32; 2]>>::default();
    assert_refused(pass(gpu, nested, wrong), Argument, &["`bf16`", "`__half`"]);
    pass(gpu, nested, Two::<i32, Two<f16, [f32; 2]>>::default()).unwrap();

    let view = "struct Params { const float* data; int n; }";
    assert_refused(
        pass(
            gpu,
            view,
            Two {
                first: halves,
                second: 1,
            },
        ),
        Argument,
        &["`DevicePtr<f16>`", "`float*`"],
    );
    assert_refused(
        pass(
            gpu,
            view,
            Two {
                first: 1,
                second: halves,
            },
        ),
        Argument,
        &["`first` is `i32`"],
    );
    let constructed = "struct Params { int n; float x; __device__ Params() {} }";
    assert_refused(
        pass(gpu, constructed, Two::<f32, i32>::default()),
        Argument,
        &["`first`"],
    );
}

#[gpu_test]
fn a_struct_that_can_be_right_is_accepted(gpu: &Gpu) {
    let two_words = Two::<u32, f32>::default();
    for definition in [
        "struct Params { int n; float x; }",
        "struct Params { __half2 pair; float x; }",
        "struct Params { unsigned a : 3, b : 5; float x; }",
        "struct Params { char bytes[8]; }",
        "struct Params { enum { A, B } mode; union { int i; float x; }; }",
        "class Params { int n; float x; }",
        "union Params { double d; int words[2]; }",
    ] {
        pass(gpu, definition, two_words).unwrap();
    }
    let padded = Two::<[i32; 2], Two<f32, i32>>::default();
    pass(
        gpu,
        "struct Params { int a; alignas(8) float b; int c; }",
        padded,
    )
    .unwrap();
    pass(
        gpu,
        "struct Params { float* data; int n; }",
        Two::<u64, usize>::default(),
    )
    .unwrap();
    pass(
        gpu,
        "struct Params { float2 a; float b[2]; }",
        Two::<[f32; 2], Complex<f32>>::default(),
    )
    .unwrap();
}

#[gpu_test(nvcc = [false, true])]
fn default_arguments_are_filled_in(gpu: &Gpu, nvcc: bool) {
    let source = Source::inline(
        "struct Range { char low; double high; };
        __global__ void plain(float* out, int n = 6 * 7, Range range = {1, 2.5}, const float* bias = nullptr) {
            *out = n + range.low + range.high + (bias ? *bias : 0);
        }
        template <class T, int N> __global__ void typed(T* out, T value = T(N)) { *out = value; }
        __global__ void either(float* out, float value = 1) { *out = value; }
        __global__ void either(int* out, int value = 2) { *out = value; }",
    );
    let kernels = gpu.compile(for_compiler(source, nvcc));
    let mut out = gpu.output::<f32>(1);
    launch!(kernels, plain<<<1, 1>>>(&mut out));
    unit_check!(out, [45.5]);
    launch!(kernels, plain<<<1, 1>>>(&mut out, 1));
    unit_check!(out, [4.5]);
    launch!(kernels, typed<f32, 9><<<1, 1>>>(&mut out));
    unit_check!(out, [9.0]);
    launch!(kernels, either<<<1, 1>>>(&mut out));
    unit_check!(out, [1.0]);
    assert_refused(
        try_launch!(kernels, plain<<<1, 1>>>()),
        Argument,
        &["takes 4 arguments, but the launch gives 0"],
    );
    assert_refused(
        try_launch!(kernels, plain<<<1, 1>>>(&mut out, 1f32)),
        Argument,
        &["takes `int`"],
    );
}

#[gpu_test]
fn a_wide_integer_may_be_given_in_halves_but_not_by_one(gpu: &Gpu) {
    let definition = "struct Params { long long n; double x; }";
    pass(gpu, definition, Two::<[u32; 2], f64>::default()).unwrap();
    let short = Two::<u32, f64>::default();
    assert_refused(
        pass(gpu, definition, short),
        Argument,
        &["`first` is `u32`"],
    );
}

#[derive(Clone, Copy, DeviceValue)]
#[repr(C, align(64))]
struct Descriptor {
    words: [u64; 16],
}

#[derive(Clone, Copy, DeviceValue)]
#[repr(C)]
struct Problem {
    rows: u8,
    descriptor: Descriptor,
}

#[gpu_test]
fn a_parameter_may_be_aligned_to_64_bytes(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(
        "struct alignas(64) Descriptor { unsigned long long words[16]; };
        struct Problem { unsigned char rows; Descriptor descriptor; };
        __device__ __noinline__ unsigned long long read(const Descriptor* at, int word) {
            unsigned long long address;
            asm volatile(\"mov.b64 %0, %1;\" : \"=l\"(address) : \"l\"(at));
            return at->words[word] + address % 64 * 1000;
        }
        __global__ void last_words(unsigned long long* out, const __grid_constant__ Descriptor alone,
                                   unsigned char word, const __grid_constant__ Problem problem) {
            out[0] = read(&alone, word);
            out[1] = read(&problem.descriptor, word) + problem.rows;
        }",
    ));
    let counting_from = |first: u64| Descriptor {
        words: std::array::from_fn(|word| first + word as u64),
    };
    let problem = Problem {
        rows: 3,
        descriptor: counting_from(200),
    };
    let mut out = gpu.output::<u64>(2);
    launch!(kernels, last_words<<<1, 1>>>(&mut out, counting_from(100), 15u8, problem));
    unit_check!(out, [115u64, 218]);
}
