//! Events, which order one stream or the host after another stream.

use std::time::Instant;

use crate::call::{Call, Out, enter, give};
use crate::handle::Handle;
use crate::objects::{Event, EventState};
use crate::order::Clock;
use crate::status::{
    CAPTURED_EVENT, INVALID_HANDLE, INVALID_VALUE, NOT_READY, NOT_SUPPORTED, Result,
    STREAM_CAPTURE_ISOLATION, Status, require,
};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const LAST_FLAGS: u32 = 7;
/// The flag with which a graph records or awaits an event of the outside.
const EXTERNAL: u32 = 1;

functions![
    cuEventCreate,
    cuEventDestroy_v2,
    cuEventRecord,
    cuEventRecordWithFlags,
    cuStreamWaitEvent,
    cuEventQuery,
    cuEventSynchronize,
    cuEventElapsedTime_v2 | cuEventElapsedTime,
];

pub(super) extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    enter(|call| {
        let context = call.context()?;
        let is_timed = flags & DISABLE_TIMING == 0;
        require(flags <= LAST_FLAGS && !(is_timed && flags & INTERPROCESS != 0))?;
        let state = EventState::Unrecorded;
        give(event, || {
            Ok(call.events.insert(Event {
                context,
                is_timed,
                state,
            }))
        })
    })
}

pub(super) extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    enter(|call| call.events.remove(event).map(drop))
}

fn check_flags(flags: u32) -> Result<()> {
    match flags {
        0 => Ok(()),
        EXTERNAL => Err(NOT_SUPPORTED),
        _ => Err(INVALID_VALUE),
    }
}

extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    cuEventRecordWithFlags(event, stream, 0)
}

pub(super) extern "C" fn cuEventRecordWithFlags(
    event: Handle,
    stream: Handle,
    flags: u32,
) -> Status {
    enter(|call| {
        let stream = call.stream(stream)?;
        check_flags(flags)?;
        let &Event {
            context, is_timed, ..
        } = call.events.get(event)?;
        if context != call.streams[stream].context {
            return Err(INVALID_HANDLE);
        }
        call.events[event].state = if let Some((point, _)) = call.streams[stream].capturing.clone()
        {
            call.graph_of(point.capture)?;
            EventState::Captured(point)
        } else {
            let clock = call.take_turn(stream)?.clone();
            let is_pending = call.queue.holds_up(&clock);
            if is_timed && is_pending {
                call.untimed_events.push(event);
            }
            let time = (is_timed && !is_pending).then(Instant::now);
            EventState::Recorded { clock, time }
        };
        Ok(())
    })
}

pub(super) extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    enter(|call| {
        let stream = call.stream(stream)?;
        check_flags(flags)?;
        match (&call.events.get(event)?.state, call.capture_of(stream)) {
            (EventState::Unrecorded, _) => Ok(()),
            (EventState::Captured(point), _) => {
                let point = point.clone();
                call.wait_in_capture(stream, point)
            }
            (EventState::Recorded { .. }, Some(capture)) => {
                call.break_capture(capture, STREAM_CAPTURE_ISOLATION)
            }
            (EventState::Recorded { clock, .. }, None) => {
                let clock = clock.clone();
                call.take_turn(stream)?.join(&clock);
                call.end_turn(stream);
                Ok(())
            }
        }
    })
}

/// The work that the host would have to wait for.
fn work_before(call: &mut Call, event: Handle) -> Result<Clock> {
    match &call.events.get(event)?.state {
        EventState::Unrecorded => Ok(Clock::default()),
        EventState::Recorded { clock, .. } => Ok(clock.clone()),
        EventState::Captured(point) => {
            let capture = point.capture;
            require(call.captures.get(capture).is_ok())?;
            call.break_capture(capture, CAPTURED_EVENT)
        }
    }
}

pub(super) extern "C" fn cuEventQuery(event: Handle) -> Status {
    enter(|call| {
        let clock = work_before(call, event)?;
        if call.queue.holds_up(&clock) {
            Err(NOT_READY)
        } else {
            call.wait(&clock)
        }
    })
}

pub(super) extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    enter(|call| {
        let clock = work_before(call, event)?;
        call.refuse_in_strict_capture()?;
        call.wait(&clock)
    })
}

/// The time is the host's, and says nothing about a GPU.
pub(super) extern "C" fn cuEventElapsedTime_v2(
    milliseconds: Out<f32>,
    start: Handle,
    end: Handle,
) -> Status {
    enter(|call| {
        let time_of = |event| match call.events.get(event)? {
            Event {
                is_timed: true,
                state: EventState::Recorded { time, .. },
                ..
            } => Ok(*time),
            _ => Err(INVALID_HANDLE),
        };
        let out = milliseconds.ok_or(INVALID_HANDLE)?;
        let (start, end) = time_of(start)?.zip(time_of(end)?).ok_or(NOT_READY)?;
        let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
        out.write(1000.0 * seconds);
        Ok(())
    })
}
