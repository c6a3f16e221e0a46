//! When the tool has no verdict to give.

use crate::tool;

mod subjects {
    use gputest::prelude::*;

    #[test]
    #[ignore]
    fn failing() {
        panic!("it is meant to");
    }

    #[gpu_test]
    #[ignore]
    fn compiling(gpu: &Gpu) {
        assert!(
            gpu.compile("tests/tool/counted.cu")
                .ptx()
                .contains(".entry")
        );
    }

    #[gpu_test]
    #[ignore]
    fn without_lines(gpu: &Gpu) {
        let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry idle() { ret; }";
        launch!(gpu.compile(Source::ptx(ptx)), idle<<<1, 1>>>());
    }
}

#[test]
fn the_tests_must_pass_and_launch_something_that_has_source() {
    for command in ["coverage", "mutants"] {
        let run = |tests| tool(&format!("{command} --ignored {tests}"), &[]);
        run("subjects::failing").assert(2, &["They must pass first"]);
        run("subjects::compiling").assert(2, &["launch no kernel"]);
        run("subjects::without_lines").assert(2, &["`-lineinfo`"]);
        run("clamps_some --omit other.cu").assert(2, &["`--omit other.cu` names no file"]);
        run("clamps_some --omit counted.cu").assert(2, &["left out"]);
    }
}

#[test]
fn a_bad_argument_is_named() {
    tool("cover", &[]).assert(2, &["there is no command `cover`", "Usage"]);
    tool("coverage --fail-under 101", &[]).assert(2, &["101", "from 0 to 100"]);
    tool("coverage --omit a.cu:9-3", &[]).assert(2, &["reversed"]);
    tool("coverage", &[("GPUTEST_DEVICE", "cpu")]).assert(2, &["GPUTEST_DEVICE is `cpu`"]);
    tool("--help", &[]).assert(0, &["Usage"]);
}
