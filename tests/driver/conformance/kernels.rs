//! Modules, their variables, launches and occupancy.

use std::ffi::CString;

use super::call::{at, download, kernel, ptx, start, upload};

pub fn modules() {
    start();
    let mut handle = 0_u64;
    let mut number = 0;
    let text = ptx().into_string().unwrap();
    let changed = |from, to| CString::new(text.replace(from, to)).unwrap();
    let for_a_later_card = changed(".target sm_80", ".target sm_120");
    let too_much_shared = changed("fixed[1024]", "fixed[240000]");
    let misspelt = changed(".entry add", ".entyr add");
    call! {
        cuModuleLoadData(&mut handle, 0);
        cuModuleLoadData(0, &*ptx());
        cuModuleLoadData(&mut handle, c"");
        cuModuleLoadData(&mut handle, c"this is no PTX");
        cuModuleLoadData(&mut handle, &*misspelt);
        cuModuleLoadData(&mut handle, &*for_a_later_card);
        cuModuleLoadData(&mut handle, &*too_much_shared);
        cuModuleLoad(&mut handle, c"no such file.ptx");
        cuModuleLoad(&mut handle, 0);
        cuModuleLoad(&mut handle, c"kernels/producers/clang.ptx");
        cuModuleLoadDataEx(&mut handle, &*ptx(), 0, 0, 0);
    }
    let mut log = [0_u8; 256];
    let values = [log.as_mut_ptr() as u64, 256];
    call!(cuModuleLoadDataEx(
        &mut handle,
        &*misspelt,
        2,
        &[5, 6],
        &values
    ));
    show!(log[0] != 0);

    let module = make!(cuModuleLoadData(&*ptx()));
    let bounded = make!(cuModuleGetFunction(module, c"bounded"));
    show!(make!(cuModuleGetFunction(module, c"bounded")) == bounded);
    call! {
        cuModuleGetFunction(&mut handle, module, c"absent");
        cuModuleGetFunction(&mut handle, module, c"counter");
        cuModuleGetFunction(&mut handle, module, 0);
        cuModuleGetFunction(&mut handle, 0, c"add");
        cuModuleGetFunction(0, module, c"add");
        cuFuncGetAttribute(&mut number, 99, bounded);
        cuFuncGetAttribute(&mut number, 0, 0);
        cuFuncGetAttribute(0, 0, bounded);
        cuFuncSetCacheConfig(bounded, 1);
        cuFuncSetCacheConfig(bounded, 9);
        cuFuncSetCacheConfig(0, 1);
    }
    for function in [bounded, kernel(c"staged")] {
        let attribute = |attribute: i32| make!(cuFuncGetAttribute(attribute, function)) as i32;
        show!([0, 1, 2, 5, 7, 8, 9].map(attribute));
    }
    call!(cuModuleUnload(0); cuModuleUnload(module));
}

pub fn globals() {
    start();
    let module = make!(cuModuleLoadData(&*ptx()));
    let mut counter = 0_u64;
    let mut table = 0_u64;
    let mut len = 0_u64;
    call! {
        cuModuleGetGlobal_v2(&mut table, &mut len, module, c"absent");
        cuModuleGetGlobal_v2(&mut table, &mut len, module, c"add");
        cuModuleGetGlobal_v2(&mut table, &mut len, 0, c"table");
        cuModuleGetGlobal_v2(0, 0, module, c"table");
        cuModuleGetGlobal_v2(&mut counter, 0, module, c"counter");
        cuModuleGetGlobal_v2(&mut table, &mut len, module, c"table");
    }
    show!(len, download::<i32>(table, 4), download::<i32>(counter, 1));
    let x = upload(&[0; 4]);
    let count = make!(cuModuleGetFunction(module, c"count"));
    call! {
        cuMemcpyHtoD_v2(table + 4, &[20, 30], 8);
        cuMemcpyHtoD_v2(counter, &[0; 4], 8);
        cuMemsetD32_v2(counter, 100, 1);
        cuLaunchKernel(count, 1, 1, 1, 4, 1, 1, 0, 0, &[at(&x)], 0);
        cuMemFree_v2(counter);
    }
    show!(download::<i32>(x, 4));
    call!(cuLaunchKernel(
        kernel(c"count"),
        1,
        1,
        1,
        4,
        1,
        1,
        0,
        0,
        &[at(&x)],
        0
    ));
    show!(download::<i32>(x, 4));
}

pub fn launches() {
    start();
    let [add, nothing, bounded, mixed] = [c"add", c"nothing", c"bounded", c"mixed"].map(kernel);
    let x = upload(&[1, 2, 3, 4]);
    let arguments = [at(&x), at(&10)];
    let packed = [x, 100];
    let extra = [1, at(&packed), 2, at(&12_usize), 0];
    let too_long = [1, at(&packed), 2, at(&16_usize), 0];
    call! {
        cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 0, 1, 1, 1, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 65536, 1, 1, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, i32::MIN, 1, 1, 1, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 1025, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 65, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 32, 33, 1, 0, 0, 0, 0);
        cuLaunchKernel(bounded, 1, 1, 1, 65, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(bounded, 1, 1, 1, 8, 8, 1, 0, 0, 0, 0);
        cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, 0, &arguments, &extra);
        cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, 0, 0, &[9_u64, 0, 0]);
        cuLaunchKernel(add, 2, 1, 1, 2, 1, 1, 0, 0, &arguments, 0);
        cuLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, 0, 0, &extra);
        cuLaunchCooperativeKernel(add, 3, 1, 1, 1, 1, 1, 0, 0, &arguments);
        cuLaunchCooperativeKernel(nothing, 60000, 1, 1, 1024, 1, 1, 0, 0, 0);
        cuLaunchKernelEx(0, add, &arguments, 0);
        cuLaunchKernelEx(&[1_i32, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0], add, &arguments, 0);
    }
    show!(download::<i32>(x, 4));
    let arguments = [at(&1_i8), at(&x), at(&20_i16), at(&300.0_f64)];
    call!(cuLaunchKernel(mixed, 1, 1, 1, 1, 1, 1, 0, 0, &arguments, 0));
    show!(download::<i64>(x, 1));
    call! {
        cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, 0, 0, &too_long);
    }
}

pub fn shared_memory() {
    start();
    let staged = kernel(c"staged");
    let x = upload(&[1, 2, 3, 4]);
    let launch = |bytes: i32| {
        status!(cuLaunchKernel(
            staged,
            1,
            1,
            1,
            4,
            1,
            1,
            bytes,
            0,
            &[at(&x)],
            0
        ))
    };
    let most = make!(cuDeviceGetAttribute(97, 0)) as i32 - 1024;
    show!(launch(47 << 10), launch((47 << 10) + 1));
    call! {
        cuFuncSetAttribute(staged, 8, most + 1);
        cuFuncSetAttribute(staged, 8, -1);
        cuFuncSetAttribute(staged, 0, 64);
        cuFuncSetAttribute(staged, 9, 101);
        cuFuncSetAttribute(staged, 9, 50);
        cuFuncSetAttribute(0, 8, 0);
        cuFuncSetAttribute(staged, 8, most);
    }
    show!(
        launch(most),
        launch(most + 1),
        make!(cuFuncGetAttribute(9, staged))
    );
    call!(cuFuncSetAttribute(staged, 8, 16));
    show!(launch(16), launch(17), download::<i32>(x, 4));
}

extern "C" fn bytes_for(threads: i32) -> usize {
    threads as usize * 64
}

pub fn occupancy() {
    start();
    let [nothing, bounded] = [c"nothing", c"bounded"].map(kernel);
    let mut blocks = 0;
    let mut threads = 0;
    let active = |function: u64, threads: i32, bytes: i32| {
        make!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
            function, threads, bytes
        ))
    };
    show!([1, 64, 65, 256, 1024, 1025].map(|threads| active(nothing, threads, 0)));
    show!(active(bounded, 128, 0), active(nothing, 32, 49 << 10));
    let capacity = make!(cuDeviceGetAttribute(81, 0));
    show!(active(nothing, 32, 31 << 10) == capacity / (32 << 10));
    call! {
        cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, nothing, 0, 0);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, 0, 32, 0);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(0, nothing, 32, 0);
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&mut blocks, nothing, 32, 0, 9);
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&mut blocks, nothing, 32, 0, 1);
    }
    let multiprocessors = make!(cuDeviceGetAttribute(16, 0)) as i32;
    for (function, limit) in [(nothing, 0), (nothing, 100), (bounded, 0)] {
        call!(cuOccupancyMaxPotentialBlockSize(
            &mut blocks,
            &mut threads,
            function,
            0,
            0,
            limit
        ));
        show!((blocks / multiprocessors, threads));
    }
    let sizes = bytes_for as *const () as usize;
    call!(cuOccupancyMaxPotentialBlockSizeWithFlags(
        &mut blocks,
        &mut threads,
        nothing,
        sizes,
        0,
        0,
        0
    ));
    show!(threads <= 768);
    call!(cuOccupancyMaxPotentialBlockSize(
        &mut blocks,
        &mut threads,
        nothing,
        0,
        0,
        -1
    ));
    show!(make!(cuOccupancyAvailableDynamicSMemPerBlock(
        nothing, 1, 32
    )));
    let bytes = make!(cuOccupancyAvailableDynamicSMemPerBlock(nothing, 8, 32));
    show!(active(nothing, 32, bytes as i32));
    call! {
        cuOccupancyAvailableDynamicSMemPerBlock(&mut 0_u64, nothing, 0, 32);
        cuOccupancyAvailableDynamicSMemPerBlock(&mut 0_u64, nothing, 3, 1024);
    }
}
