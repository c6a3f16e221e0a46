//! Streams, and host functions on them.

use std::sync::Arc;

use crate::call::{Call, Out, enter, give};
use crate::caller;
use crate::card::GREATEST_PRIORITY;
use crate::execution::Work;
use crate::finding::StreamName;
use crate::handle::Handle;
use crate::objects::Stream;
use crate::status::{INVALID_VALUE, NOT_READY, Result, SUCCESS, Status, require};

const NON_BLOCKING: u32 = 1;

functions![
    cuStreamCreate,
    cuStreamCreateWithPriority,
    cuStreamDestroy_v2,
    cuStreamGetFlags,
    cuStreamGetPriority,
    cuStreamGetCtx,
    cuStreamSynchronize,
    cuStreamQuery,
    cuLaunchHostFunc,
    cuStreamAddCallback,
];

extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    cuStreamCreateWithPriority(stream, flags, 0)
}

pub(super) extern "C" fn cuStreamCreateWithPriority(
    out: Out<Handle>,
    flags: u32,
    priority: i32,
) -> Status {
    enter(|call| {
        let context = call.context()?;
        require(flags <= NON_BLOCKING)?;
        give(out, || {
            call.streams_made += 1;
            let name = StreamName::Numbered(call.streams_made);
            let stream = call.add_stream(context, name, Some(caller::current()));
            call.streams[stream].is_blocking = flags != NON_BLOCKING;
            call.streams[stream].priority = priority.clamp(GREATEST_PRIORITY, 0);
            Ok(stream)
        })
    })
}

pub(super) extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    enter(|call| {
        call.streams.get(stream)?;
        call.remove_stream(stream);
        Ok(())
    })
}

fn describe<T>(call: &mut Call, stream: Handle, out: Out<T>, fact: fn(&Stream) -> T) -> Result<()> {
    let stream = call.stream(stream)?;
    give(out, || Ok(fact(&call.streams[stream])))
}

pub(super) extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Status {
    enter(|call| {
        describe(call, stream, flags, |stream| {
            if stream.is_blocking { 0 } else { NON_BLOCKING }
        })
    })
}

pub(super) extern "C" fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Status {
    enter(|call| describe(call, stream, priority, |stream| stream.priority))
}

extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Status {
    enter(|call| describe(call, stream, context, |stream| stream.context))
}

pub(super) extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    enter(|call| {
        let stream = call.stream(stream)?;
        call.refuse_in_strict_capture()?;
        call.wait_for_stream(stream)
    })
}

/// Host code that learns that the work has ended may rely on that, as after a wait.
pub(super) extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    enter(|call| {
        let stream = call.stream(stream)?;
        call.refuse_if_capturing(stream)?;
        let clock = call.take_turn(stream)?.clone();
        if call.queue.holds_up(&clock) {
            Err(NOT_READY)
        } else {
            call.wait(&clock)
        }
    })
}

pub(super) extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: Option<extern "C" fn(usize)>,
    data: usize,
) -> Status {
    enter(|call| {
        let stream = call.stream(stream)?;
        let function = function.ok_or(INVALID_VALUE)?;
        call.submit(stream, Work::Host(Arc::new(move || function(data))))
    })
}

pub(super) extern "C" fn cuStreamAddCallback(
    given: Handle,
    function: Option<extern "C" fn(Handle, Status, usize)>,
    data: usize,
    flags: u32,
) -> Status {
    enter(|call| {
        let stream = call.stream(given)?;
        let function = function.filter(|_| flags == 0).ok_or(INVALID_VALUE)?;
        call.refuse_if_capturing(stream)?;
        call.submit(
            stream,
            Work::Host(Arc::new(move || function(given, SUCCESS, data))),
        )
    })
}
