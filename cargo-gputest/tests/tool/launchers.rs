//! The kernels that a C++ launcher starts.

use crate::tool;

mod launching {
    use gputest::prelude::*;

    const SOURCE: &str = "template <class T> __global__ void fold(T* x) {
        if (x[threadIdx.x] < 0) {
            atomicAdd(x + 3, 1);
        }
        x[threadIdx.x] *= 3;
    }
    template <class T> void run(T* x) { fold<<<1, 3>>>(x); }";

    /// No value is negative, and none is checked.
    #[gpu_test]
    #[ignore]
    fn weakly(gpu: &Gpu) {
        let ops = gpu.compile(Source::inline(SOURCE).with_nvcc());
        call_host!(ops, run<i32>(&mut gpu.upload(&[1, 2, 3, 0])));
    }

    #[gpu_test]
    #[ignore]
    fn well(gpu: &Gpu) {
        let mut x = gpu.upload(&[-1, -2, 0, 5]);
        call_host!(gpu.compile(Source::inline(SOURCE).with_nvcc()), run<i32>(&mut x));
        unit_check!(x, [-3, -6, 0, 7]);
    }
}

#[test]
fn coverage_shows_the_line_that_never_ran() {
    let run = |test| {
        tool(
            &format!("coverage --fail-under 100 --ignored launching::{test}"),
            &[],
        )
    };
    run("weakly").assert(1, &["atomicAdd(x + 3, 1);"]);
    run("well").assert(0, &[]);
}

#[test]
fn only_a_weak_check_lets_a_mutant_survive() {
    let run = |test| tool(&format!("mutants --ignored launching::{test}"), &[]);
    run("weakly").assert(1, &[".cu:5: the store is removed"]);
    run("well").assert(0, &[]);
}
