//! Files, headers, options, and sources that do not compile.

use std::fs;

use gputest::prelude::*;

use crate::assert_refused;

#[track_caller]
fn answer(gpu: &Gpu, source: Source) -> i32 {
    let mut out = gpu.output::<i32>(1);
    launch!(gpu.compile(source), answer<<<1, 1>>>(&mut out));
    out.to_vec()[0]
}

#[gpu_test(line_end = ["\n", "\r\n"], mark = ["", "\u{feff}"])]
fn a_saved_file_finds_its_headers_and_sees_them_change(line_end: &str, mark: &str) {
    let gpu = Gpu::simulator();
    let folder = tempfile::Builder::new()
        .prefix("my kernéls, $x ")
        .tempdir()
        .unwrap();
    let save = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, mark.to_owned() + &text.replace('\n', line_end)).unwrap();
        path
    };
    let text = "#include \"put.h\"\n#include <value.h>\nkernel void answer(global int* out) { put(out, VALUE + MORE); }\n";
    let source = Source::file(save("a.cl", text))
        .include_dir(folder.path().join("include"))
        .define("MORE", "(1 + 1)");
    save(
        "put.h",
        "// Größe\nvoid put(global int* out, int value) {\n    out[get_global_id(0)] = value;\n}\n",
    );
    for value in [40, 5] {
        save("include/value.h", &format!("#define VALUE {value}\n"));
        assert_eq!(answer(&gpu, source.clone()), value + 2);
    }
    assert_refused(
        try_launch!(gpu.compile(source), answer<<<2, 1>>>(&mut gpu.output::<i32>(1))),
        ErrorKind::Fault(FindingKind::OutOfBounds),
        &[
            "my kernéls, $x ",
            "put.h:3",
            "| out[get_global_id(0)] = value;",
        ],
    );
}

#[test]
fn a_fault_inside_a_built_in_is_shown_at_the_users_line() {
    let gpu = Gpu::simulator();
    let text = "kernel void k(global atomic_int* x) {\n    atomic_fetch_add(x + 1, 1);\n}";
    assert_refused(
        try_launch!(gpu.compile(Source::opencl(text)), k<<<1, 1>>>(&mut gpu.zeros::<i32>(1))),
        ErrorKind::Fault(FindingKind::OutOfBounds),
        &[".cl:2", "| atomic_fetch_add(x + 1, 1);"],
    );
}

#[gpu_test(version = [120, 200, 300])]
fn an_option_chooses_the_version(gpu: &Gpu, version: i32) {
    let text = "kernel void answer(global int* out) {
        int parts[2];
        vstore2((int2)(__OPENCL_C_VERSION__, 0), 0, parts);
        *out = sub_group_reduce_add(parts[0]);
    #if __OPENCL_C_VERSION__ >= 200
        int expected = *out;
        atomic_compare_exchange_strong((global atomic_int*)out, &expected, expected);
    #endif
    }";
    let option = format!("-cl-std=CL{}.{}", version / 100, version / 10 % 10);
    assert_eq!(answer(gpu, Source::opencl(text).option(option)), version);
}

#[gpu_test]
fn a_function_that_is_not_inlined_is_called(gpu: &Gpu) {
    let text = "__attribute__((noinline)) int twice(int x) { return 2 * x; }
        kernel void answer(global int* out) { *out = twice(get_global_size(0)); }";
    assert_eq!(answer(gpu, Source::opencl(text)), 2);
}

#[gpu_test]
fn what_does_not_compile_says_why(gpu: &Gpu) {
    let refuses = |source, kind, phrases| assert_refused(gpu.try_compile(source), kind, phrases);
    refuses(
        Source::opencl("\nkernel void k() { x = 1; }"),
        ErrorKind::Compile,
        &[".cl:2:", "undeclared identifier 'x'"],
    );
    let undefined = Source::opencl("void elsewhere(void); kernel void k() { elsewhere(); }");
    refuses(
        undefined,
        ErrorKind::Compile,
        &["`elsewhere` is called, and neither"],
    );
    refuses(
        Source::opencl("kernel void k(read_only image2d_t i) {}"),
        ErrorKind::Compile,
        &["image2d_t"],
    );
    refuses(
        Source::opencl("").with_nvcc(),
        ErrorKind::Argument,
        &["is OpenCL C, which nvcc"],
    );
}

#[gpu_test]
fn an_unknown_kernel_gets_the_near_names(gpu: &Gpu) {
    let kernels = gpu.compile(Source::opencl("kernel void scale() {}"));
    launch!(kernels, scale<<<1, 1>>>());
    assert_refused(
        try_launch!(kernels, scael<<<1, 1>>>()),
        ErrorKind::UnknownName,
        &["`scale`"],
    );
}

#[gpu_test]
fn a_kernel_may_require_only_sub_groups_of_32(gpu: &Gpu) {
    let text = "__attribute__((intel_reqd_sub_group_size(SIZE)))
        kernel void answer(global int* out) { *out = get_max_sub_group_size(); }";
    let source = |size| Source::opencl(text).define("SIZE", size);
    assert_eq!(answer(gpu, source(32)), 32);
    assert_refused(
        gpu.try_compile(source(16)),
        ErrorKind::Compile,
        &["`answer` requires sub-groups of 16"],
    );
}

#[gpu_test(level = ["-O0", "-O2"])]
fn a_kernel_may_call_another_with_its_local_pointer(gpu: &Gpu, level: &str) {
    let text = "__kernel void put(local int* slot) { *slot = 7; }
        kernel void answer(local int* unused, local int* slot, global int* out) { put(slot); *out = *slot; }";
    let mut out = gpu.output::<i32>(1);
    let kernels = gpu.compile(Source::opencl(text).option(level));
    launch!(kernels, answer<<<1, 1>>>(LocalMemory(4), LocalMemory(4), &mut out));
    unit_check!(out, [7]);
}
