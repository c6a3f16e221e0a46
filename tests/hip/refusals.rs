//! What is particular to AMD is refused by name.

use gputest::prelude::*;

use crate::{assert_refused, for_compiler};

#[track_caller]
fn assert_names(gpu: &Gpu, nvcc: bool, text: &str, phrase: &str) {
    let source = for_compiler(Source::hip(text), nvcc);
    assert_refused(
        gpu.try_compile(source),
        ErrorKind::Compile,
        &[phrase, "maps HIP to CUDA"],
    );
}

fn kernel(body: &str) -> String {
    format!("__global__ void k(int* x) {{ {body} }}")
}

#[gpu_test(nvcc = [false, true])]
fn a_builtin(gpu: &Gpu, nvcc: bool) {
    let text = kernel("*x = __builtin_amdgcn_readfirstlane(*x);");
    assert_names(
        gpu,
        nvcc,
        &text,
        "`__builtin_amdgcn_readfirstlane` is particular to AMD",
    );
}

#[gpu_test(simulate(sm_80, sm_90), nvcc = [false, true])]
fn gcn_assembly_with_operands_or_without(gpu: &Gpu, nvcc: bool) {
    let with = kernel(r#"asm("v_mov_b32 %0, 1" : "=v"(*x));"#);
    assert_names(gpu, nvcc, &with, "`v_mov_b32` is AMD's GCN assembly");
    let without = kernel(r#"asm volatile("s_waitcnt lgkmcnt(0)");"#);
    assert_names(gpu, nvcc, &without, "`s_waitcnt` is AMD's GCN assembly");
}

#[gpu_test(nvcc = [false, true])]
fn a_header_that_gputest_lacks(gpu: &Gpu, nvcc: bool) {
    let library = "#include <rocprim/rocprim.hpp>";
    assert_names(
        gpu,
        nvcc,
        library,
        "`rocprim/rocprim.hpp` belongs to a library of AMD's ROCm",
    );
    let detail = "#include <hip/amd_detail/amd_hip_fp16.h>";
    assert_names(gpu, nvcc, detail, "It has `hip/hip_runtime.h`");
}

#[gpu_test]
fn amds_platform(gpu: &Gpu) {
    let source = Source::hip("").define("__HIP_PLATFORM_AMD__", 1);
    assert_refused(
        gpu.try_compile(source),
        ErrorKind::Compile,
        &["must not be defined"],
    );
}

#[gpu_test]
fn but_not_what_is_guarded_nor_ptx_with_names_like_gcns(gpu: &Gpu) {
    let text = kernel(
        r#"
        #ifdef __HIP_PLATFORM_AMD__
        *x = __builtin_amdgcn_readfirstlane(1);
        #else
        asm("{ .reg .b32 a,\n v_b; bra s_end;\n s_end : mov.b32 %0, 2; }" : "=r"(*x));
        #endif
        "#,
    );
    let mut x = gpu.output::<i32>(1);
    launch!(gpu.compile(Source::hip(text)), k<<<1, 1>>>(&mut x));
    unit_check!(x, [2]);
}
