//! Streams, events, host functions and graphs. Their handles are the driver's.

use crate::api::event::{
    cuEventCreate, cuEventDestroy_v2, cuEventElapsedTime_v2, cuEventQuery, cuEventRecordWithFlags,
    cuEventSynchronize, cuStreamWaitEvent,
};
use crate::api::graph::{
    cuGraphDestroy, cuGraphExecDestroy, cuGraphInstantiateWithFlags, cuGraphLaunch, cuGraphUpload,
    cuStreamBeginCapture_v2, cuStreamEndCapture, cuStreamIsCapturing,
};
use crate::api::stream::{
    cuLaunchHostFunc, cuStreamAddCallback, cuStreamCreateWithPriority, cuStreamDestroy_v2,
    cuStreamGetFlags, cuStreamGetPriority, cuStreamQuery, cuStreamSynchronize,
};
use crate::call::{Out, give, with_driver};
use crate::handle::Handle;
use crate::status::{Result, Status, require};

/// The driver has another status for a null result.
fn elapsed(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result<()> {
    require(milliseconds.is_some())?;
    cuEventElapsedTime_v2(milliseconds, start, end).into()
}

runtime! {
    fn cudaStreamCreate(stream: Out<Handle>) { cuStreamCreateWithPriority(stream, 0, 0) }
    fn cudaStreamCreateWithFlags(stream: Out<Handle>, flags: u32) { cuStreamCreateWithPriority(stream, flags, 0) }

    fn cudaStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) {
        cuStreamCreateWithPriority(stream, flags, priority)
    }

    fn cudaStreamDestroy(stream: Handle) { cuStreamDestroy_v2(stream) }
    fn cudaStreamGetFlags | cudaStreamGetFlags_ptsz(stream: Handle, flags: Out<u32>) { cuStreamGetFlags(stream, flags) }

    fn cudaStreamGetPriority | cudaStreamGetPriority_ptsz(stream: Handle, priority: Out<i32>) {
        cuStreamGetPriority(stream, priority)
    }

    fn cudaStreamGetDevice | cudaStreamGetDevice_ptsz(stream: Handle, device: Out<i32>) {
        give(device, || with_driver(|call| call.stream(stream).map(|_| 0)))
    }

    fn cudaStreamGetId | cudaStreamGetId_ptsz(stream: Handle, id: Out<Handle>) {
        give(id, || with_driver(|call| call.stream(stream)))
    }

    fn cudaStreamSynchronize | cudaStreamSynchronize_ptsz(stream: Handle) { cuStreamSynchronize(stream) }
    fn cudaStreamQuery | cudaStreamQuery_ptsz(stream: Handle) { cuStreamQuery(stream) }

    fn cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz(stream: Handle, event: Handle, flags: u32) {
        cuStreamWaitEvent(stream, event, flags)
    }

    fn cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz(
        stream: Handle, function: Option<extern "C" fn(usize)>, data: usize
    ) {
        cuLaunchHostFunc(stream, function, data)
    }

    fn cudaStreamAddCallback | cudaStreamAddCallback_ptsz(
        stream: Handle, function: Option<extern "C" fn(Handle, Status, usize)>, data: usize, flags: u32
    ) {
        cuStreamAddCallback(stream, function, data, flags)
    }

    fn cudaEventCreate(event: Out<Handle>) { cuEventCreate(event, 0) }
    fn cudaEventCreateWithFlags(event: Out<Handle>, flags: u32) { cuEventCreate(event, flags) }
    fn cudaEventDestroy(event: Handle) { cuEventDestroy_v2(event) }
    fn cudaEventRecord | cudaEventRecord_ptsz(event: Handle, stream: Handle) { cuEventRecordWithFlags(event, stream, 0) }

    fn cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz(event: Handle, stream: Handle, flags: u32) {
        cuEventRecordWithFlags(event, stream, flags)
    }

    fn cudaEventQuery(event: Handle) { cuEventQuery(event) }
    fn cudaEventSynchronize(event: Handle) { cuEventSynchronize(event) }
    fn cudaEventElapsedTime(time: Out<f32>, start: Handle, end: Handle) { elapsed(time, start, end) }
    fn cudaEventElapsedTime_v2(time: Out<f32>, start: Handle, end: Handle) { elapsed(time, start, end) }

    fn cudaStreamBeginCapture | cudaStreamBeginCapture_ptsz(stream: Handle, mode: u32) {
        cuStreamBeginCapture_v2(stream, mode)
    }

    fn cudaStreamEndCapture | cudaStreamEndCapture_ptsz(stream: Handle, graph: Out<Handle>) {
        cuStreamEndCapture(stream, graph)
    }

    fn cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz(stream: Handle, state: Out<u32>) {
        cuStreamIsCapturing(stream, state)
    }

    fn cudaGraphInstantiate(exec: Out<Handle>, graph: Handle, flags: u64) {
        cuGraphInstantiateWithFlags(exec, graph, flags)
    }

    fn cudaGraphInstantiateWithFlags(exec: Out<Handle>, graph: Handle, flags: u64) {
        cuGraphInstantiateWithFlags(exec, graph, flags)
    }

    fn cudaGraphUpload | cudaGraphUpload_ptsz(exec: Handle, stream: Handle) { cuGraphUpload(exec, stream) }
    fn cudaGraphLaunch | cudaGraphLaunch_ptsz(exec: Handle, stream: Handle) { cuGraphLaunch(exec, stream) }
    fn cudaGraphDestroy(graph: Handle) { cuGraphDestroy(graph) }
    fn cudaGraphExecDestroy(exec: Handle) { cuGraphExecDestroy(exec) }
}
