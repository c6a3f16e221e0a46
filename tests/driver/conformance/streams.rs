//! Streams, events and host functions.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::call::{add_on, at, download, kernel, on_host, start, upload};

pub fn streams() {
    let context = start();
    let mut handle = 0_u64;
    let mut number = 0;
    let stream = make!(cuStreamCreateWithPriority(1, -100));
    call! {
        cuStreamCreate(&mut handle, 2);
        cuStreamCreate(0, 0);
        cuStreamGetFlags(stream, 0);
        cuStreamGetCtx(stream, &mut handle);
    }
    show!(handle == context);
    for stream in [stream, make!(cuStreamCreateWithPriority(0, 100)), 0, 1, 2] {
        call!(cuStreamGetPriority(stream, &mut number));
        show!(number);
        call!(cuStreamGetFlags(stream, &mut number));
        show!(number);
        call!(cuStreamSynchronize(stream); cuStreamQuery(stream); cuStreamDestroy_v2(stream));
    }
}

pub fn events() {
    start();
    let mut handle = 0_u64;
    let mut time = -1.0_f32;
    let [first, second, untimed] = [0, 1, 2].map(|flags: i32| make!(cuEventCreate(flags)));
    let stream = make!(cuStreamCreate(1));
    call! {
        cuEventCreate(&mut handle, 8);
        cuEventCreate(&mut handle, 4);
        cuEventCreate(0, 0);
        cuEventQuery(first);
        cuEventSynchronize(first);
        cuStreamWaitEvent(stream, first, 0);
        cuStreamWaitEvent(stream, first, 2);
        cuStreamWaitEvent(stream, 0, 0);
        cuEventElapsedTime_v2(&mut time, first, second);
        cuEventRecord(0, stream);
        cuEventQuery(0);
        cuEventSynchronize(0);
        cuEventRecord(first, stream);
        cuEventRecordWithFlags(second, stream, 2);
        cuEventRecordWithFlags(second, stream, 0);
        cuEventRecord(untimed, stream);
        cuEventSynchronize(untimed);
        cuEventQuery(first);
        cuEventElapsedTime_v2(&mut time, first, untimed);
        cuEventElapsedTime_v2(0, first, second);
        cuEventElapsedTime_v2(&mut time, first, second);
        cuEventDestroy_v2(0);
        cuEventDestroy_v2(first);
    }
    show!(time >= 0.0);
}

extern "C" fn wait_for(release: &Mutex<Receiver<()>>) {
    let _ = release
        .lock()
        .unwrap()
        .recv_timeout(Duration::from_secs(20));
}

extern "C" fn double(pinned: u64) {
    *on_host(pinned) = on_host(pinned).map(|value| 2 * value);
}

extern "C" fn note_status(_stream: u64, status: i32, pinned: u64) {
    on_host(pinned)[0] = 1000 + status;
}

pub fn host_functions() {
    start();
    let add = kernel(c"add");
    let [held, follower, free] = [1; 3].map(|flags: i32| make!(cuStreamCreate(flags)));
    let [before, after] = [0; 2].map(|flags: i32| make!(cuEventCreate(flags)));
    let [x, y] = [[1, 2, 3, 4]; 2].map(|values| upload(&values));
    let pinned = make!(cuMemAllocHost_v2(16));
    let (release, released) = channel();
    let released = Mutex::new(released);
    let wait_for = wait_for as *const () as usize;
    let double = double as *const () as usize;
    let note_status = note_status as *const () as usize;
    // A kernel's first launch loads it, which waits for every stream.
    show!(add_on(free, add, y, 1));
    call! {
        cuLaunchHostFunc(held, 0, 0);
        cuEventRecord(before, held);
        cuLaunchHostFunc(held, wait_for, at(&released));
        cuMemcpyDtoHAsync_v2(pinned, x, 16, held);
        cuLaunchHostFunc(held, double, pinned);
        cuMemcpyHtoDAsync_v2(x, pinned, 16, held);
        cuEventRecord(after, held);
        cuStreamWaitEvent(follower, after, 0);
    }
    show!(add_on(follower, add, x, 100));
    call! {
        cuStreamQuery(held);
        cuStreamQuery(follower);
        cuEventQuery(after);
        cuEventElapsedTime_v2(&mut 0.0_f32, before, after);
    }
    release.send(()).unwrap();
    call!(cuStreamSynchronize(follower); cuStreamQuery(held); cuEventQuery(after));
    show!(download::<i32>(x, 4));
    call! {
        cuStreamAddCallback(held, note_status, pinned, 1);
        cuStreamAddCallback(held, note_status, pinned, 0);
        cuStreamSynchronize(held);
    }
    show!(on_host(pinned));
}
