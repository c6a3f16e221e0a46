//! Starting the driver, its device, and contexts.

use std::ffi::{CStr, c_char};

use super::call::{kernel, start};

pub fn before_init() {
    let mut number = 0;
    let mut handle = 0_u64;
    call! {
        cuDriverGetVersion(&mut number);
        cuDriverGetVersion(0);
        cuDeviceGetCount(&mut number);
        cuDeviceGet(&mut number, 0);
        cuCtxGetCurrent(&mut handle);
        cuMemAlloc_v2(&mut handle, 16);
        cuStreamCreate(&mut handle, 0);
        cuInit(1);
        cuInit(0);
        cuInit(0);
    }
}

pub fn without_a_context() {
    let mut number = 0;
    let mut handle = 1_u64;
    call!(cuInit(0); cuCtxGetCurrent(&mut handle));
    show!(handle);
    call! {
        cuCtxGetDevice(&mut number);
        cuCtxSynchronize();
        cuCtxPopCurrent_v2(&mut handle);
        cuCtxGetLimit(&mut handle, 0);
        cuMemAlloc_v2(&mut handle, 16);
        cuMemAllocAsync(&mut handle, 16, 0);
        cuMemAllocHost_v2(&mut handle, 16);
        cuMemAllocManaged(&mut handle, 16, 1);
        cuMemGetInfo_v2(&mut handle, &mut 0_u64);
        cuStreamCreate(&mut handle, 0);
        cuStreamSynchronize(0);
        cuEventCreate(&mut handle, 0);
        cuModuleLoadData(&mut handle, c"");
        cuCtxSetCurrent(0);
    }
}

pub fn devices() {
    let mut number = 0;
    let mut bytes = 0_u64;
    let mut name = [1_u8; 4];
    call!(cuInit(0); cuDeviceGet(&mut number, 0));
    show!(number);
    call! {
        cuDeviceGet(&mut number, 99);
        cuDeviceGet(&mut number, -1);
        cuDeviceGet(0, 0);
        cuDeviceGetCount(0);
        cuDeviceGetName(&mut name, 4, 99);
        cuDeviceGetName(0, 4, 0);
        cuDeviceGetName(&mut name, 4, 0);
        cuDeviceTotalMem_v2(&mut bytes, 0);
        cuDeviceTotalMem_v2(&mut bytes, 99);
        cuDeviceGetUuid_v2(&mut [0_u8; 16], 0);
        cuDeviceGetUuid_v2(0, 0);
        cuDeviceGetAttribute(&mut number, 0, 0);
        cuDeviceGetAttribute(&mut number, 9999, 0);
        cuDeviceGetAttribute(&mut number, 1, 99);
        cuDeviceGetAttribute(0, 1, 0);
        cuDeviceCanAccessPeer(&mut number, 0, 0);
    }
    show!(number, name[3]);
    // These are the same on every card from sm_80 to sm_90.
    for attribute in (1..=12).chain([14, 19, 31, 41, 78, 79, 80, 82, 83, 89, 95, 111, 115]) {
        call!(cuDeviceGetAttribute(&mut number, attribute, 0));
        show!((attribute, number));
    }
    let refused: Vec<_> = (1..=135)
        .filter(|&attribute: &i32| status!(cuDeviceGetAttribute(&mut number, attribute, 0)) != 0)
        .collect();
    show!(refused);
}

pub fn primary_context() {
    let mut flags = 0;
    let mut is_active = 0;
    let mut handle = 0_u64;
    call!(cuInit(0); cuDevicePrimaryCtxGetState(0, &mut flags, &mut is_active));
    show!(flags, is_active);
    call! {
        cuDevicePrimaryCtxRelease_v2(0);
        cuDevicePrimaryCtxRetain(&mut handle, 99);
        cuDevicePrimaryCtxRetain(0, 0);
        cuDevicePrimaryCtxSetFlags_v2(0, 4);
        cuDevicePrimaryCtxSetFlags_v2(0, 0x10000);
    }
    let context = start();
    call!(cuDevicePrimaryCtxGetState(0, &mut flags, &mut is_active));
    show!(
        flags & 7,
        is_active,
        make!(cuDevicePrimaryCtxRetain(0)) == context
    );
    let x = make!(cuMemAlloc_v2(16));
    call! {
        cuCtxDestroy_v2(context);
        cuDevicePrimaryCtxRelease_v2(0);
        cuMemsetD8_v2(x, 0, 16);
        cuDevicePrimaryCtxRelease_v2(0);
        cuMemAlloc_v2(&mut handle, 16);
        cuCtxSynchronize();
        cuCtxSetCurrent(context);
    }
    show!(make!(cuCtxGetCurrent()) == context, start() == context);
    call! {
        cuMemsetD8_v2(x, 0, 16);
        cuDevicePrimaryCtxReset_v2(0);
        cuDevicePrimaryCtxGetState(0, &mut flags, &mut is_active);
    }
    show!(is_active);
    call!(cuMemAlloc_v2(&mut handle, 16); cuDevicePrimaryCtxRelease_v2(0));
}

pub fn own_contexts() {
    let primary = start();
    let mut handle = 0_u64;
    let mut number = 9;
    let stream = make!(cuStreamCreate(0));
    let event = make!(cuEventCreate(0));
    let nothing = kernel(c"nothing");
    call! {
        cuCtxCreate_v4(&mut handle, 0, 0, 99);
        cuCtxCreate_v4(&mut handle, 0, 0x10000, 0);
        cuCtxCreate_v4(0, 0, 0, 0);
    }
    let own = make!(cuCtxCreate_v4(0, 4, 0));
    call!(cuCtxGetFlags(&mut number));
    show!(make!(cuCtxGetCurrent()) == own, number & 7);
    call!(cuCtxGetDevice(&mut number));
    show!(number);
    call! {
        cuEventRecord(event, 0);
        cuEventRecord(event, stream);
        cuStreamWaitEvent(0, event, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
        cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, stream, 0, 0);
        cuStreamSynchronize(stream);
    }
    show!(
        make!(cuCtxPopCurrent_v2()) == own,
        make!(cuCtxGetCurrent()) == primary
    );
    call! {
        cuCtxPushCurrent_v2(0);
        cuCtxPushCurrent_v2(own);
        cuCtxDestroy_v2(0);
        cuCtxDestroy_v2(own);
    }
    show!(make!(cuCtxGetCurrent()) == primary);
    call!(cuCtxSetCurrent(0));
    show!(make!(cuCtxGetCurrent()));
}

pub fn limits() {
    start();
    let mut number = 9;
    let mut greatest = 9;
    show!(make!(cuCtxGetLimit(0)), make!(cuCtxGetLimit(2)));
    call! {
        cuCtxSetLimit(0, 4096);
        cuCtxSetLimit(0, 1 << 30);
        cuCtxSetLimit(1, 16 << 20);
        cuCtxSetLimit(2, 64 << 20);
        cuCtxSetLimit(99, 1);
        cuCtxGetLimit(&mut 0_u64, 99);
        cuCtxGetLimit(0, 0);
    }
    show!(
        make!(cuCtxGetLimit(0)),
        make!(cuCtxGetLimit(1)),
        make!(cuCtxGetLimit(2))
    );
    call!(cuCtxSetCacheConfig(9); cuCtxSetCacheConfig(2); cuCtxGetCacheConfig(&mut number));
    show!(number);
    call!(cuCtxSetFlags(0x10000); cuCtxSetFlags(3); cuCtxSetFlags(4); cuCtxGetFlags(&mut number));
    show!(number & 7);
    call!(cuCtxGetStreamPriorityRange(0, 0); cuCtxGetStreamPriorityRange(&mut number, &mut greatest));
    show!(number, greatest);
    call!(cuProfilerStart(); cuProfilerStop());
}

pub fn error_names() {
    let mut text: *const c_char = std::ptr::null();
    for code in [
        0, 1, 2, 3, 101, 200, 201, 209, 218, 222, 301, 400, 401, 500, 600, 700, 709, 710,
    ] {
        call!(cuGetErrorString(code, &mut text); cuGetErrorName(code, &mut text));
        // SAFETY: the driver has given a string that lives as long as the process.
        let name = unsafe { CStr::from_ptr(text) };
        show!(name);
    }
    call!(cuGetErrorName(12345, &mut text); cuGetErrorString(12345, &mut text));
    show!(text.is_null());
}
