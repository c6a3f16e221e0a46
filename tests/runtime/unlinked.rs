//! PTX that calls a function which it only declares.

use gputest::prelude::*;

use crate::assert_refused;

const FILE: &str = "tests/runtime/unlinked.ptx";

#[gpu_test]
fn it_runs_as_long_as_no_thread_makes_the_call(gpu: &Gpu) {
    let mut x = gpu.output::<u32>(1);
    launch!(gpu.compile(FILE), put<<<1, 1>>>(&mut x, 0usize));
    unit_check!(x, [7u32]);
}

/// Older versions of LLVM put each part of a call on a line of its own.
#[gpu_test(separator = [" ", "\n\t"])]
fn the_call_traps_and_names_the_function(separator: &str) {
    let text = include_str!("unlinked.ptx").replace("call.uni ", &format!("call.uni{separator}"));
    let gpu = Gpu::simulator();
    let mut x = gpu.output::<u32>(1);
    assert_refused(
        try_launch!(gpu.compile(Source::ptx(text)), put<<<1, 1>>>(&mut x, 1usize)),
        ErrorKind::Fault(FindingKind::Trap),
        &[
            "PTX line 37",
            "calls the undefined function",
            "panic_bounds_check",
        ],
    );
}

#[test]
fn a_function_of_nvidias_is_still_refused_before_the_launch() {
    let rusts = "_ZN4core9panicking18panic_bounds_check17h0123456789abcdefE";
    let text = include_str!("unlinked.ptx").replace(rusts, "cudaLaunchDeviceV2");
    let gpu = Gpu::simulator();
    let mut x = gpu.output::<u32>(1);
    let error =
        try_launch!(gpu.compile(Source::ptx(text)), put<<<1, 1>>>(&mut x, 0usize)).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("no function `cudaLaunchDeviceV2`"),
        "{error}"
    );
}
