//! Allocating and freeing device and pinned memory, and asking about pointers.

use gputest_sim::limits::MEMORY_BYTES;

use crate::call::{Call, Out, enter, give, give_if_wanted};
use crate::caller;
use crate::card::PITCH_ALIGNMENT;
use crate::execution::refuse;
use crate::finding::{ALLOCATED, FREED, HostFinding};
use crate::handle::Handle;
use crate::holder::Holder;
use crate::memory::{Allocation, Kind};
use crate::status::{INVALID_VALUE, NOT_FOUND, OUT_OF_MEMORY, Result, Status, require};

/// Portable, mapped and write-combined.
const HOST_ALLOC_FLAGS: u32 = 7;

functions![
    cuMemGetInfo_v2,
    cuMemAlloc_v2,
    cuMemAllocPitch_v2,
    cuMemFree_v2,
    cuMemAllocHost_v2,
    cuMemHostAlloc,
    cuMemFreeHost,
    cuMemHostGetFlags,
    cuMemHostGetDevicePointer_v2,
    cuMemGetAddressRange_v2,
    cuPointerGetAttribute,
];

pub(super) extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    enter(|call| {
        call.context()?;
        give_if_wanted(
            free,
            MEMORY_BYTES.saturating_sub(call.memory.device.bytes_used()),
        );
        give_if_wanted(total, MEMORY_BYTES);
        Ok(())
    })
}

/// Allocates in the current context, outside any stream's order.
pub(super) fn allocate(call: &mut Call, len: usize, kind: Kind) -> Result<u64> {
    let context = call.context()?;
    require(len > 0)?;
    call.refuse_in_strict_capture()?;
    let made = call.site(ALLOCATED, None);
    let start = if kind == Kind::Device {
        let start = call.memory.reserve()?;
        call.memory
            .allocate(Allocation::new(start, len, kind, context, made))?;
        start
    } else {
        call.memory.map(len, kind, context, made)?
    };
    call.memory.holding_mut(start).expect("it is live").holder = Holder::current();
    Ok(start)
}

pub(super) extern "C" fn cuMemAlloc_v2(address: Out<u64>, len: usize) -> Status {
    enter(|call| give(address, || allocate(call, len, Kind::Device)))
}

pub(super) extern "C" fn cuMemAllocPitch_v2(
    address: Out<u64>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Status {
    enter(|call| {
        require(matches!(element_size, 4 | 8 | 16))?;
        let row = width
            .checked_next_multiple_of(PITCH_ALIGNMENT)
            .ok_or(OUT_OF_MEMORY)?;
        give(pitch, || Ok(row))?;
        give(address, || {
            allocate(call, row.saturating_mul(height), Kind::Device)
        })
    })
}

/// The kind and the context of the live allocation that starts at `address`.
pub(super) fn to_free(
    call: &mut Call,
    address: u64,
    stream: Option<Handle>,
) -> Result<(Kind, Handle)> {
    let site = call.site(FREED, stream);
    let caller = stream.map_or_else(caller::current, |stream| call.caller_on(stream));
    let allocation = refuse(call.memory.check(address, 0, &site), &*caller)?;
    if allocation.start != address {
        let offset = address - allocation.start;
        caller.judge_host_code(&HostFinding::free_inside(&allocation.name, offset, site));
        return Err(INVALID_VALUE);
    }
    Ok((allocation.kind, allocation.context))
}

/// Frees outside any stream's order. That waits for the allocation's context, unless it is from a
/// pool.
fn free(call: &mut Call, address: u64, may_free: fn(Kind) -> bool) -> Result<()> {
    if address == 0 {
        return Ok(());
    }
    let (kind, context) = to_free(call, address, None)?;
    require(may_free(kind))?;
    call.refuse_in_strict_capture()?;
    let waited = match kind {
        Kind::Pooled(_) => Ok(()),
        _ => call.wait_for_context(context),
    };
    call.execute_on_host(|execution| execution.free(address))?;
    waited
}

pub(super) extern "C" fn cuMemFree_v2(address: u64) -> Status {
    enter(|call| {
        free(call, address, |kind| {
            matches!(kind, Kind::Device | Kind::Pooled(_) | Kind::Managed)
        })
    })
}

fn allocate_pinned(call: &mut Call, len: usize, flags: u32) -> Result<u64> {
    require(flags & !HOST_ALLOC_FLAGS == 0)?;
    match len {
        0 => call.context().map(|_| 0),
        _ => allocate(call, len, Kind::Pinned { flags }),
    }
}

extern "C" fn cuMemAllocHost_v2(address: Out<u64>, len: usize) -> Status {
    enter(|call| give(address, || allocate_pinned(call, len, 0)))
}

pub(super) extern "C" fn cuMemHostAlloc(address: Out<u64>, len: usize, flags: u32) -> Status {
    enter(|call| give(address, || allocate_pinned(call, len, flags)))
}

pub(super) extern "C" fn cuMemFreeHost(address: u64) -> Status {
    enter(|call| free(call, address, |kind| matches!(kind, Kind::Pinned { .. })))
}

fn pinned_flags(call: &Call, address: u64) -> Result<u32> {
    match call
        .memory
        .holding(address)
        .map(|allocation| allocation.kind)
    {
        Some(Kind::Pinned { flags }) => Ok(flags),
        _ => Err(INVALID_VALUE),
    }
}

pub(super) extern "C" fn cuMemHostGetFlags(flags: Out<u32>, address: u64) -> Status {
    enter(|call| give(flags, || pinned_flags(call, address)))
}

pub(super) extern "C" fn cuMemHostGetDevicePointer_v2(
    on_device: Out<u64>,
    address: u64,
    flags: u32,
) -> Status {
    enter(|call| {
        require(flags == 0)?;
        give(on_device, || pinned_flags(call, address).map(|_| address))
    })
}

extern "C" fn cuMemGetAddressRange_v2(start: Out<u64>, len: Out<usize>, address: u64) -> Status {
    enter(|call| {
        let allocation = call.memory.holding(address).ok_or(NOT_FOUND)?;
        give_if_wanted(start, allocation.start);
        give_if_wanted(len, allocation.len());
        Ok(())
    })
}

extern "C" fn cuPointerGetAttribute(value: *mut u8, attribute: u32, address: u64) -> Status {
    enter(|call| {
        require(!value.is_null())?;
        let allocation = call.memory.holding(address).ok_or(INVALID_VALUE)?;
        let is_pinned = matches!(allocation.kind, Kind::Pinned { .. });
        let (size, answer): (usize, u64) = match attribute {
            1 => (8, allocation.context.0),                      // CONTEXT
            2 => (4, if is_pinned { 1 } else { 2 }),             // MEMORY_TYPE
            3 => (8, address),                                   // DEVICE_POINTER
            4 if allocation.is_mapped() => (8, address),         // HOST_POINTER
            8 => (4, (allocation.kind == Kind::Managed).into()), // IS_MANAGED
            9 => (4, 0),                                         // DEVICE_ORDINAL
            11 => (8, allocation.start),                         // RANGE_START_ADDR
            12 => (8, allocation.len() as u64),                  // RANGE_SIZE
            _ => return Err(INVALID_VALUE),
        };
        // SAFETY: the host code gives room for the attribute's type.
        unsafe { value.copy_from(answer.to_le_bytes().as_ptr(), size) };
        Ok(())
    })
}
