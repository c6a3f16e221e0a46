//! Graphs, by capture.

use super::call::{add_on, download, kernel, on_host, start, upload};

const GLOBAL: i32 = 0;
const THREAD_LOCAL: i32 = 1;
const RELAXED: i32 = 2;

fn capture_status(stream: u64) -> (i32, i32) {
    let mut state = 9;
    (status!(cuStreamIsCapturing(stream, &mut state)), state)
}

/// Ends a capture, and gives the status and whether there is a graph.
fn end(stream: u64) -> (i32, bool) {
    let mut graph = 0_u64;
    (status!(cuStreamEndCapture(stream, &mut graph)), graph != 0)
}

fn end_and_instantiate(stream: u64, flags: i32) -> u64 {
    let mut graph = 0_u64;
    call!(cuStreamEndCapture(stream, &mut graph));
    make!(cuGraphInstantiateWithFlags(graph, flags))
}

pub fn capture() {
    start();
    let add = kernel(c"add");
    let stream = make!(cuStreamCreate(1));
    let x = upload(&[1, 2, 3, 4]);
    let pinned = make!(cuMemAllocHost_v2(16));
    let mut graph = 0_u64;
    let mut handle = 0_u64;
    call! {
        cuStreamBeginCapture_v2(0, GLOBAL);
        cuStreamBeginCapture_v2(stream, 9);
        cuStreamEndCapture(stream, &mut graph);
        cuStreamIsCapturing(stream, 0);
        cuStreamBeginCapture_v2(stream, THREAD_LOCAL);
        cuStreamBeginCapture_v2(stream, THREAD_LOCAL);
        cuMemcpyHtoDAsync_v2(x, pinned, 4, stream);
        cuMemsetD32Async(x, 0, 4, stream);
    }
    show!(
        add_on(stream, add, x, 10),
        capture_status(stream),
        capture_status(0)
    );
    call!(cuStreamEndCapture(stream, &mut graph));
    show!(capture_status(stream), graph != 0);
    call!(cuStreamBeginCapture_v2(stream, GLOBAL); cuMemcpyHtoDAsync_v2(x, pinned, 4, stream));
    show!(add_on(stream, add, x, 10));
    call! {
        cuStreamEndCapture(stream, &mut graph);
        cuGraphInstantiateWithFlags(&mut handle, 0, 0);
        cuGraphInstantiateWithFlags(&mut handle, graph, 2);
        cuGraphInstantiateWithFlags(&mut handle, graph, 5);
        cuGraphInstantiateWithFlags(&mut handle, graph, 64);
        cuGraphInstantiateWithFlags(&mut handle, graph, 9);
        cuGraphDestroy(0);
        cuGraphDestroy(graph);
        cuGraphUpload(handle, stream);
        cuGraphLaunch(0, stream);
    }
    show!(download::<i32>(x, 4));
    for first in [100, 200] {
        on_host(pinned)[0] = first;
        call!(cuGraphLaunch(handle, stream));
        show!(download::<i32>(x, 4));
    }
    call!(cuStreamBeginCapture_v2(stream, GLOBAL); cuGraphLaunch(handle, stream));
    show!(end(stream));
    call!(cuGraphExecDestroy(0); cuGraphExecDestroy(handle));
}

pub fn capture_across_streams() {
    start();
    let add = kernel(c"add");
    let [origin, side] = [1; 2].map(|flags: i32| make!(cuStreamCreate(flags)));
    let [fork, join] = [2; 2].map(|flags: i32| make!(cuEventCreate(flags)));
    let [x, y] = [[1, 2, 3, 4]; 2].map(|values| upload(&values));
    call! {
        cuStreamBeginCapture_v2(origin, THREAD_LOCAL);
        cuEventRecord(fork, origin);
        cuStreamWaitEvent(side, fork, 0);
    }
    show!(
        capture_status(side),
        add_on(origin, add, x, 10),
        add_on(side, add, y, 20)
    );
    call! {
        cuEventRecord(join, side);
        cuStreamWaitEvent(origin, join, 0);
        cuMemcpyDtoDAsync_v2(x, y, 8, origin);
    }
    let graph = end_and_instantiate(origin, 0);
    call!(cuGraphLaunch(graph, side); cuGraphLaunch(graph, origin));
    show!(
        capture_status(side),
        download::<i32>(x, 4),
        download::<i32>(y, 4)
    );
    call! {
        cuEventQuery(join);
        cuEventSynchronize(join);
        cuStreamWaitEvent(origin, join, 0);
        cuStreamBeginCapture_v2(origin, THREAD_LOCAL);
        cuEventRecord(fork, origin);
        cuStreamWaitEvent(side, fork, 0);
    }
    show!(
        add_on(side, add, y, 20),
        end(origin),
        capture_status(origin),
        capture_status(side)
    );
    let [origin, side] = [1; 2].map(|flags: i32| make!(cuStreamCreate(flags)));
    call! {
        cuStreamBeginCapture_v2(origin, THREAD_LOCAL);
        cuEventRecord(fork, origin);
        cuStreamWaitEvent(side, fork, 0);
    }
    show!(end(side), capture_status(origin), end(origin));
}

pub fn broken_captures() {
    start();
    let x = upload(&[0; 4]);
    let [event, earlier, unused] = [2; 3].map(|flags: i32| make!(cuEventCreate(flags)));
    call!(cuEventRecord(earlier, 0); cuCtxSynchronize());
    let idle = make!(cuStreamCreate(1));
    let attempts: [(&str, &dyn Fn(u64) -> i32); 16] = [
        ("stream sync", &|stream| {
            status!(cuStreamSynchronize(stream))
        }),
        ("stream query", &|stream| status!(cuStreamQuery(stream))),
        ("other stream's sync", &|_| {
            status!(cuStreamSynchronize(idle))
        }),
        ("context sync", &|_| status!(cuCtxSynchronize())),
        ("allocation", &|_| status!(cuMemAlloc_v2(&mut 0_u64, 16))),
        ("pinned allocation", &|_| {
            status!(cuMemAllocHost_v2(&mut 0_u64, 16))
        }),
        ("other stream's allocation", &|_| {
            status!(cuMemAllocAsync(&mut 0_u64, 16, idle))
        }),
        ("legacy stream", &|_| status!(cuMemsetD8Async(x, 0, 16, 0))),
        ("blocking copy", &|_| {
            status!(cuMemcpyDtoH_v2(&mut [0; 4], x, 16))
        }),
        ("pageable copy", &|stream| {
            status!(cuMemcpyHtoDAsync_v2(x, &[0; 4], 16, stream))
        }),
        ("wait for earlier", &|stream| {
            status!(cuStreamWaitEvent(stream, earlier, 0))
        }),
        ("wait for unused", &|stream| {
            status!(cuStreamWaitEvent(stream, unused, 0))
        }),
        ("earlier event's sync", &|_| {
            status!(cuEventSynchronize(earlier))
        }),
        ("event query", &|_| status!(cuEventQuery(event))),
        ("event sync", &|_| status!(cuEventSynchronize(event))),
        ("free of earlier", &|stream| {
            status!(cuMemFreeAsync(x, stream))
        }),
    ];
    for (attempt, make_it) in attempts {
        // The stream blocks on the legacy one where its flags are 0.
        for (flags, mode) in [(1, THREAD_LOCAL), (0, RELAXED)] {
            let stream = make!(cuStreamCreate(flags));
            assert_eq!(status!(cuStreamBeginCapture_v2(stream, mode)), 0);
            assert_eq!(status!(cuEventRecord(event, stream)), 0);
            let status = make_it(stream);
            let next = status!(cuMemsetD8Async(x, 0, 16, stream));
            show!((
                attempt,
                mode,
                status,
                next,
                capture_status(stream),
                end(stream)
            ));
        }
    }
    call!(cuStreamBeginCapture_v2(idle, THREAD_LOCAL));
    let elsewhere = std::thread::spawn(move || (start() != 0, end(idle)));
    show!(elsewhere.join().unwrap(), capture_status(idle));
}

pub fn captured_allocations() {
    start();
    let stream = make!(cuStreamCreate(1));
    let out = upload(&[0; 4]);
    for (is_freed, flags) in [(true, 0), (false, 0), (false, 1)] {
        call!(cuStreamBeginCapture_v2(stream, THREAD_LOCAL));
        let x = make!(cuMemAllocAsync(16, stream));
        call!(cuMemsetD32Async(x, 5 + flags, 4, stream); cuMemcpyDtoDAsync_v2(out, x, 16, stream));
        if is_freed {
            call!(cuMemFreeAsync(x, stream));
        }
        let graph = end_and_instantiate(stream, flags);
        call!(cuGraphLaunch(graph, stream); cuGraphLaunch(graph, stream));
        show!(download::<i32>(out, 4));
        if !is_freed {
            call!(cuMemFreeAsync(x, stream); cuGraphLaunch(graph, stream));
            show!(download::<i32>(x, 4));
        }
    }
}
