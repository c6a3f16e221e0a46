//! One fault fails one test, though on a GPU it poisons the whole process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};

/// Names the kernel that one of the fifty tests launches in place of the sound one.
const GUILTY: &str = "GUILTY_KERNEL";

const KERNELS: &str = r#"
    __global__ void sound(int* out, int value) { *out = value; }
    __global__ void traps(int* out, int value) { __trap(); }
    // The simulator's driver puts its allocations 2^40 bytes apart, and this address lies between two.
    __global__ void strays(int* out, int value) { out[(1ll << 40) + (1ll << 36)] = value; }
    __global__ void dawdles(int* out, int value) {
        for (long long end = clock64() + 8000000000ll; clock64() < end;) {}
        *out = value;
    }
    __global__ void sleeps(unsigned long long nanoseconds) {
        unsigned long long start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        while (now - start < nanoseconds);
    }"#;

#[gpu_test(tens = [0, 1, 2, 3, 4], units = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], timeout_secs = 1)]
fn fifty(gpu: &Gpu, tens: i32, units: i32) {
    let number = 10 * tens + units;
    let kernel = std::env::var(GUILTY)
        .ok()
        .filter(|_| number == 40)
        .unwrap_or("sound".to_owned());
    let mut out = gpu.output::<i32>(1);
    launch!(gpu.compile(Source::inline(KERNELS)), {kernel}<<<1, 1>>>(&mut out, number));
    unit_check!(out, [number]);
}

fn assert_only_the_guilty_fails(kernel: &str, threads: &str, phrase: &str) {
    let mut tests = own_tests("isolation::fifty");
    tests.args(["--test-threads", threads]).env(GUILTY, kernel);
    assert_prints(
        &mut tests,
        &[
            "49 passed; 1 failed",
            "fifty::tens_4::units_0 ... FAILED",
            phrase,
        ],
    );
}

#[gpu_test(kernel = ["traps", "strays"], threads = ["1", "8"])]
fn a_fault_fails_one_test(kernel: &str, threads: &str) {
    assert_only_the_guilty_fails(kernel, threads, "GPUTEST_DEVICE=sim");
}

#[gpu_test(requires_gpu)]
fn a_launch_past_its_time_limit_fails_one_test() {
    assert_only_the_guilty_fails("dawdles", "8", "kernel `dawdles` did not end");
}

/// The kernel would run for 8 s, while another thread loads one module after another.
#[gpu_test(timeout_secs = 1)]
#[ignore = "leaves the GPU useless to its process, which the test below starts"]
fn sleeps_while_modules_load(gpu: &Gpu) {
    let kernels = gpu.compile(Source::inline(KERNELS));
    let mut out = gpu.output::<i32>(1);
    launch!(kernels, sound<<<1, 1>>>(&mut out, 0));
    let has_ended = AtomicBool::new(false);
    let load = || {
        let other = Gpu::try_new()?;
        let kernels = other.try_compile(Source::inline(KERNELS))?;
        try_launch!(kernels, sound<<<1, 1>>>(&mut other.try_output::<i32>(1)?, 0))
    };
    let start = Instant::now();
    let launched = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Ordering::SeqCst) && load().is_ok() {
                std::thread::yield_now();
            }
        });
        let launched = try_launch!(kernels, sleeps<<<1, 1>>>(8_000_000_000u64));
        has_ended.store(true, Ordering::SeqCst);
        launched
    });
    let taken = start.elapsed();
    println!("the launch ended after {taken:?}");
    assert_eq!(launched.unwrap_err().kind(), ErrorKind::Timeout);
    assert!(taken < Duration::from_secs(5), "{taken:?}");
}

#[gpu_test(requires_gpu)]
fn loading_a_module_does_not_put_off_the_time_limit() {
    let mut test = own_tests("isolation::sleeps_while_modules_load");
    assert_prints(test.args(["--exact", "--ignored"]), &["1 passed"]);
}
