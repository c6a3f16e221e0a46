//! Copies, in one dimension and in two. Undefined bytes stay undefined on the device, and reach the
//! host as poison.

use std::sync::Arc;

use gputest_sim::{Contents, Direction};

use self::Place::{Anywhere, Device};
use crate::call::{Call, enter};
use crate::execution::{Execution, Rows, Work};
use crate::handle::Handle;
use crate::status::{INVALID_CONTEXT, INVALID_VALUE, NOT_SUPPORTED, Result, Status, require};

functions![
    cuMemcpy,
    cuMemcpyAsync,
    cuMemcpyHtoD_v2,
    cuMemcpyHtoDAsync_v2,
    cuMemcpyDtoH_v2,
    cuMemcpyDtoHAsync_v2,
    cuMemcpyDtoD_v2,
    cuMemcpyDtoDAsync_v2,
    cuMemcpyPeer,
    cuMemcpyPeerAsync,
    cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2,
    cuMemcpy2DAsync_v2,
];

/// Whether a call lets an address be that of the host's ordinary, pageable memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Device,
    Anywhere,
}

/// The source or the destination of a copy.
#[derive(Clone, Copy)]
struct Side {
    rows: Rows,
    is_pageable: bool,
}

impl Side {
    fn new(
        call: &mut Call,
        stream: Handle,
        direction: Direction,
        (place, rows): (Place, Rows),
    ) -> Result<Self> {
        let is_pageable =
            place == Place::Anywhere && rows.start != 0 && call.memory.is_pageable(rows.start);
        if !is_pageable {
            call.check(stream, direction, rows)?;
        }
        Ok(Self { rows, is_pageable })
    }

    fn read_pageable(self) -> Vec<Contents> {
        let row = |start: u64| {
            let start = std::ptr::with_exposed_provenance(start as usize);
            // SAFETY: the host code vouches for its own memory.
            let bytes = unsafe { std::slice::from_raw_parts(start, self.rows.width as usize) };
            Contents::new(bytes.to_vec(), Vec::new())
        };
        self.rows.starts().map(row).collect()
    }

    fn read(self, execution: &mut Execution) -> Result<Vec<Contents>> {
        if self.is_pageable {
            return Ok(self.read_pageable());
        }
        execution.access(Direction::Read, self.rows)?;
        let row = |start| {
            execution
                .memory
                .device
                .take(start, self.rows.width as usize)
        };
        Ok(self.rows.starts().map(row).collect())
    }

    fn write(self, execution: &mut Execution, rows: &[Contents]) -> Result<()> {
        if !self.is_pageable {
            execution.access(Direction::Write, self.rows)?;
        }
        for (start, row) in self.rows.starts().zip(rows) {
            if self.is_pageable {
                let start = std::ptr::with_exposed_provenance_mut::<u8>(start as usize);
                // SAFETY: the host code vouches for its own memory.
                unsafe { start.copy_from(row.bytes.as_ptr(), row.bytes.len()) };
            } else {
                execution.memory.device.put(start, row);
            }
        }
        Ok(())
    }
}

/// An assertion that fails on poison cannot say where that came from, so this does.
fn note_poison(execution: &Execution, from: Rows, rows: &[Contents]) {
    let mut starts = from.starts().zip(rows);
    let Some((start, row)) = starts.find(|(_, row)| !row.undefined.is_empty()) else {
        return;
    };
    let Some(allocation) = execution.memory.holding(start) else {
        return;
    };
    let first = start - allocation.start + row.undefined[0].start as u64;
    let stored = row.first_stored_undefined();
    let origin = stored.and_then(|offset| execution.memory.device.explain(start + offset as u64));
    let text = format_args!(
        "{} has given the host poison in place of undefined bytes, from byte {first} of {}",
        execution.operation.call.function(),
        allocation.name
    );
    execution.operation.caller.note(text, origin.as_ref());
}

/// `stream` is `None` for a call that has none. That uses the legacy stream, and waits if the host
/// has a part in the copy.
pub(super) fn copy(
    call: &mut Call,
    to: (Place, Rows),
    from: (Place, Rows),
    stream: Option<Handle>,
) -> Result<()> {
    let is_blocking = stream.is_none();
    let stream = call.stream(stream.unwrap_or_default())?;
    if from.1.is_empty() {
        return Ok(());
    }
    let from = Side::new(call, stream, Direction::Read, from)?;
    let to = Side::new(call, stream, Direction::Write, to)?;
    let is_captured = call.capture_of(stream).is_some();
    let reaches_the_host = call.memory.is_on_the_host(to.rows.start);
    // The host code may reuse pageable memory as soon as the call returns.
    let staged = (from.is_pageable && !is_captured).then(|| Arc::new(from.read_pageable()));
    let waits = to.is_pageable && !is_captured
        || is_blocking && (reaches_the_host || call.memory.is_on_the_host(from.rows.start));
    let work = Work::device(move |execution| {
        let rows = match &staged {
            Some(rows) => rows.clone(),
            None => Arc::new(from.read(execution)?),
        };
        if reaches_the_host {
            note_poison(execution, from.rows, &rows);
        }
        to.write(execution, &rows)
    });
    let submitted = call.submit(stream, work);
    if waits {
        submitted.and(call.wait_for_stream(stream))
    } else {
        submitted
    }
}

fn copy_bytes(
    call: &mut Call,
    to: (Place, u64),
    from: (Place, u64),
    len: usize,
    stream: Option<Handle>,
) -> Result<()> {
    let [to, from] = [to, from].map(|(place, address)| (place, Rows::one(address, len)));
    copy(call, to, from, stream)
}

extern "C" fn cuMemcpy(to: u64, from: u64, len: usize) -> Status {
    enter(|call| copy_bytes(call, (Anywhere, to), (Anywhere, from), len, None))
}

extern "C" fn cuMemcpyAsync(to: u64, from: u64, len: usize, stream: Handle) -> Status {
    enter(|call| copy_bytes(call, (Anywhere, to), (Anywhere, from), len, Some(stream)))
}

extern "C" fn cuMemcpyHtoD_v2(to: u64, from: u64, len: usize) -> Status {
    enter(|call| copy_bytes(call, (Device, to), (Anywhere, from), len, None))
}

extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) -> Status {
    enter(|call| copy_bytes(call, (Device, to), (Anywhere, from), len, Some(stream)))
}

extern "C" fn cuMemcpyDtoH_v2(to: u64, from: u64, len: usize) -> Status {
    enter(|call| copy_bytes(call, (Anywhere, to), (Device, from), len, None))
}

extern "C" fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, len: usize, stream: Handle) -> Status {
    enter(|call| copy_bytes(call, (Anywhere, to), (Device, from), len, Some(stream)))
}

extern "C" fn cuMemcpyDtoD_v2(to: u64, from: u64, len: usize) -> Status {
    enter(|call| copy_bytes(call, (Device, to), (Device, from), len, None))
}

extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) -> Status {
    enter(|call| copy_bytes(call, (Device, to), (Device, from), len, Some(stream)))
}

fn check_contexts(call: &Call, contexts: [Handle; 2]) -> Result<()> {
    let is_live = |context| {
        call.contexts
            .get(context)
            .is_ok_and(|context| context.is_active)
    };
    if contexts.into_iter().all(is_live) {
        Ok(())
    } else {
        Err(INVALID_CONTEXT)
    }
}

extern "C" fn cuMemcpyPeer(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    len: usize,
) -> Status {
    enter(|call| {
        check_contexts(call, [to_context, from_context])?;
        // It follows all the work of both contexts, and all their later work follows it.
        call.wait_for_context(to_context)?;
        call.wait_for_context(from_context)?;
        copy_bytes(call, (Device, to), (Device, from), len, None)?;
        let stream = call.stream(Handle::NULL)?;
        call.wait_for_stream(stream)
    })
}

extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    len: usize,
    stream: Handle,
) -> Status {
    enter(|call| {
        check_contexts(call, [to_context, from_context])?;
        copy_bytes(call, (Device, to), (Device, from), len, Some(stream))
    })
}

/// The fields of a `CUDA_MEMCPY2D` that describe one side.
#[repr(C)]
struct Side2d {
    x_in_bytes: u64,
    y: u64,
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
    pitch: u64,
}

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
struct Copy2d {
    from: Side2d,
    to: Side2d,
    width_in_bytes: u64,
    height: u64,
}

impl Copy2d {
    fn rows_of(&self, side: &Side2d) -> Result<(Place, Rows)> {
        let (place, address) = match side.memory_type {
            1 => (Anywhere, side.host),     // HOST
            2 => (Device, side.device),     // DEVICE
            3 => return Err(NOT_SUPPORTED), // ARRAY
            4 => (Anywhere, side.device),   // UNIFIED
            _ => return Err(INVALID_VALUE),
        };
        let row_end = side.x_in_bytes.saturating_add(self.width_in_bytes);
        let pitch = if side.pitch == 0 { row_end } else { side.pitch };
        let skipped = side
            .y
            .checked_mul(pitch)
            .and_then(|rows| rows.checked_add(side.x_in_bytes));
        let rows = Rows {
            start: skipped
                .and_then(|skipped| address.checked_add(skipped))
                .ok_or(INVALID_VALUE)?,
            width: self.width_in_bytes,
            height: self.height,
            pitch,
        };
        require(rows.is_empty() || address != 0 && row_end <= pitch)?;
        Ok((place, rows))
    }
}

fn copy_2d(call: &mut Call, asked: Option<&Copy2d>, stream: Option<Handle>) -> Result<()> {
    let asked = asked.ok_or(INVALID_VALUE)?;
    copy(
        call,
        asked.rows_of(&asked.to)?,
        asked.rows_of(&asked.from)?,
        stream,
    )
}

extern "C" fn cuMemcpy2D_v2(asked: Option<&Copy2d>) -> Status {
    enter(|call| copy_2d(call, asked, None))
}

extern "C" fn cuMemcpy2DAsync_v2(asked: Option<&Copy2d>, stream: Handle) -> Status {
    enter(|call| copy_2d(call, asked, Some(stream)))
}
