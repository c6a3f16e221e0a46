//! Memsets, of values of 8, 16 and 32 bits.

use gputest_sim::Direction;

use crate::call::{Call, enter};
use crate::execution::{Rows, Work};
use crate::handle::Handle;
use crate::status::{Result, Status, require};

functions![
    cuMemsetD8_v2,
    cuMemsetD16_v2,
    cuMemsetD32_v2,
    cuMemsetD8Async,
    cuMemsetD16Async,
    cuMemsetD32Async,
    cuMemsetD2D8_v2,
    cuMemsetD2D16_v2,
    cuMemsetD2D32_v2,
    cuMemsetD2D8Async,
    cuMemsetD2D16Async,
    cuMemsetD2D32Async,
];

/// `width` counts values. Even a call with no stream waits only if it sets memory of the host's.
fn set(
    call: &mut Call,
    start: u64,
    value: &[u8],
    [pitch, width, height]: [u64; 3],
    stream: Option<Handle>,
) -> Result<()> {
    let is_blocking = stream.is_none();
    let stream = call.stream(stream.unwrap_or_default())?;
    let size = value.len() as u64;
    let width = width.saturating_mul(size);
    let rows = Rows {
        start,
        width,
        height,
        pitch,
    };
    if rows.is_empty() {
        return Ok(());
    }
    require(
        start.is_multiple_of(size) && (height == 1 || width <= pitch && pitch.is_multiple_of(size)),
    )?;
    call.check(stream, Direction::Write, rows)?;
    let value = value.to_vec();
    let work = Work::device(move |execution| {
        execution.access(Direction::Write, rows)?;
        for row in rows.starts() {
            execution.memory.device.fill(row, width as usize, &value);
        }
        Ok(())
    });
    call.submit(stream, work)?;
    let is_mapped = call
        .memory
        .holding(start)
        .is_some_and(|allocation| allocation.is_mapped());
    if is_blocking && is_mapped {
        call.wait_for_stream(stream)
    } else {
        Ok(())
    }
}

macro_rules! memsets {
    ($($type:ty: $plain:ident, $on_stream:ident, $plain_2d:ident, $on_stream_2d:ident;)*) => {$(
        pub(super) extern "C" fn $plain(start: u64, value: $type, count: u64) -> Status {
            enter(|call| set(call, start, &value.to_le_bytes(), [0, count, 1], None))
        }

        pub(super) extern "C" fn $on_stream(start: u64, value: $type, count: u64, stream: Handle) -> Status {
            enter(|call| set(call, start, &value.to_le_bytes(), [0, count, 1], Some(stream)))
        }

        pub(super) extern "C" fn $plain_2d(start: u64, pitch: u64, value: $type, width: u64, height: u64) -> Status {
            enter(|call| set(call, start, &value.to_le_bytes(), [pitch, width, height], None))
        }

        pub(super) extern "C" fn $on_stream_2d(
            start: u64,
            pitch: u64,
            value: $type,
            width: u64,
            height: u64,
            stream: Handle,
        ) -> Status {
            enter(|call| set(call, start, &value.to_le_bytes(), [pitch, width, height], Some(stream)))
        }
    )*};
}

memsets! {
    u8: cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8_v2, cuMemsetD2D8Async;
    u16: cuMemsetD16_v2, cuMemsetD16Async, cuMemsetD2D16_v2, cuMemsetD2D16Async;
    u32: cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D32_v2, cuMemsetD2D32Async;
}
