//! What NVIDIA's assembler refuses fails on the simulator as it does on a GPU.

use gputest::ErrorKind;
use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};
use crate::{assert_refused, for_compiler};

/// A GPU refuses the whole module, and the simulator the kernel that is launched.
fn try_answer(gpu: &Gpu, source: Source) -> Result<i32, Error> {
    let mut out = gpu.upload(&[7, 0, 0, 0]);
    try_launch!(gpu.try_compile(source)?, answer<<<1, 1>>>(&mut out))?;
    Ok(out.to_vec()[0])
}

const COPY: &str = r#"__global__ void answer(int* out) {
        __shared__ alignas(16) int tile[4];
        unsigned to = __cvta_generic_to_shared(tile);
        asm volatile("cp.async.cg.shared.global [%0], [%1], %2;" :: "r"(to), "l"(out), "n"(BYTES));
        asm volatile("cp.async.wait_all;" ::: "memory");
        *out = tile[0] + 1;
    }"#;

#[gpu_test(min_sm = 80, nvcc = [false, true])]
fn a_copy_past_the_cache_is_refused_unless_it_has_16_bytes(gpu: &Gpu, nvcc: bool) {
    let copying = |bytes: u32| {
        try_answer(
            gpu,
            for_compiler(Source::inline(COPY), nvcc).define("BYTES", bytes),
        )
    };
    assert_eq!(copying(16).unwrap(), 8);
    assert_refused(
        copying(8),
        ErrorKind::Compile,
        &["cp.async", "expected to be 16"],
    );
}

const TABLE: &str = "__constant__ char table[BYTES] = {1};
    __global__ void answer(int* out) { *out = table[*out - 7]; }";

#[gpu_test]
fn over_64_kib_of_constants_are_refused(gpu: &Gpu) {
    let with_table = |bytes: u32| try_answer(gpu, Source::inline(TABLE).define("BYTES", bytes));
    assert_eq!(with_table(60_000).unwrap(), 1);
    assert_refused(
        with_table(80_000),
        ErrorKind::Compile,
        &["too much global constant data"],
    );
}

#[gpu_test(simulate(sm_89))]
fn a_refusal_names_the_card_and_the_source_line(gpu: &Gpu) {
    let source = Source::inline(
        r#"__global__ void answer(int* out) {
            asm volatile("ld.global.volatile.cg.u32 %0, [%1];" : "=r"(out[0]) : "l"(out));
        }"#,
    );
    let phrases = [
        "assembler refuses it for sm_89",
        ".cu:2",
        "| asm volatile",
        "GPUTEST_ASSEMBLE=0",
    ];
    assert_refused(try_answer(gpu, source), ErrorKind::Compile, &phrases);
}

/// Dividing the 65,536 registers among the threads would allow more than each of these.
#[gpu_test((registers, most_threads) = [(66, 896), (72, 896), (80, 768), (100, 512), (168, 384), (200, 256)])]
fn a_block_gets_registers_by_eights_and_by_four_warps(
    gpu: &Gpu,
    registers: u32,
    most_threads: usize,
) {
    let kernels =
        gpu.compile(Source::file("tests/runtime/hoard.cu").define("REGISTERS", registers));
    let input = gpu.upload(&[5]);
    let mut out = gpu.output::<i32>(most_threads + 1);
    launch!(kernels, hoard<<<1, most_threads>>>(&input, &mut out));
    unit_check!(out.slice(..most_threads), vec![5; most_threads]);
    assert_refused(
        try_launch!(kernels, hoard<<<1, most_threads + 1>>>(&input, &mut out)),
        ErrorKind::LaunchConfig,
        &["needs more registers"],
    );
}

#[test]
fn a_variable_turns_the_assembler_off() {
    let mut test = own_tests("assembler::over_64_kib");
    test.env("GPUTEST_DEVICE", "sim");
    assert_prints(test.env("GPUTEST_ASSEMBLE", "1"), &["1 passed"]);
    assert_prints(
        test.env("GPUTEST_ASSEMBLE", "0"),
        &["1 failed", "on an `Ok` value: 1"],
    );
}

#[gpu_test(simulate(sm_80))]
fn ptx_that_is_newer_than_the_assembler_runs(gpu: &Gpu) {
    let ptx = gpu
        .compile(Source::inline(TABLE).define("BYTES", 8))
        .ptx()
        .to_owned();
    let newer = ptx.replacen(".version ", ".version 9", 1);
    assert_eq!(try_answer(gpu, Source::ptx(newer)).unwrap(), 1);
}
