//! Starting the driver, its errors' names, and its one device.

use std::ffi::{CStr, c_char};

use gputest_sim::limits::MEMORY_BYTES;

use crate::call::{Out, enter, enter_anyway, give};
use crate::caller;
use crate::card::Card;
use crate::status::{INVALID_DEVICE, INVALID_VALUE, Result, Status, UNKNOWN, require};

/// CUDA 13.0, against which the answers are checked.
pub(super) const VERSION: i32 = 13_000;

functions![
    cuInit,
    cuDriverGetVersion,
    cuGetErrorName,
    cuGetErrorString,
    cuDeviceGetCount,
    cuDeviceGet,
    cuDeviceGetName,
    cuDeviceGetUuid_v2 | cuDeviceGetUuid,
    cuDeviceTotalMem_v2,
    cuDeviceGetAttribute,
    cuDeviceCanAccessPeer,
];

pub(super) fn check_device(device: i32) -> Result<()> {
    if device == 0 {
        Ok(())
    } else {
        Err(INVALID_DEVICE)
    }
}

/// The card that the calling test sees.
pub(super) fn card() -> Card {
    Card(caller::current().arch())
}

/// Writes as much of `text` as fits in `size` bytes, as a C string.
///
/// # Safety
///
/// `to` must point to that many bytes.
pub(super) unsafe fn write_text(text: &str, to: *mut u8, size: usize) {
    if let Some(room) = size.checked_sub(1) {
        let len = text.len().min(room);
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            to.copy_from(text.as_ptr(), len);
            to.add(len).write(0);
        }
    }
}

extern "C" fn cuInit(flags: u32) -> Status {
    enter_anyway(UNKNOWN, |call| {
        require(flags == 0)?;
        call.is_initialised = true;
        Ok(())
    })
}

pub(super) extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    enter_anyway(UNKNOWN, |call| {
        call.was_asked_for_its_version = true;
        give(version, || Ok(VERSION))
    })
}

fn give_text(out: Out<*const c_char>, text: Option<&'static CStr>) -> Result<()> {
    give(out, || Ok(text.map_or(std::ptr::null(), CStr::as_ptr)))?;
    require(text.is_some())
}

extern "C" fn cuGetErrorName(status: Status, name: Out<*const c_char>) -> Status {
    enter_anyway(UNKNOWN, |_| {
        give_text(name, status.describe().map(|[name, _]| name))
    })
}

extern "C" fn cuGetErrorString(status: Status, text: Out<*const c_char>) -> Status {
    enter_anyway(UNKNOWN, |_| {
        give_text(text, status.describe().map(|[_, text]| text))
    })
}

pub(super) extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    enter(|_| give(count, || Ok(1)))
}

pub(super) extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    enter(|_| give(device, || check_device(ordinal).map(|()| ordinal)))
}

pub(super) extern "C" fn cuDeviceGetName(name: *mut u8, size: i32, device: i32) -> Status {
    enter(|_| {
        require(!name.is_null() && size > 0)?;
        check_device(device)?;
        // SAFETY: the host code gives the size of its buffer.
        unsafe { write_text("gputest simulator", name, size as usize) };
        Ok(())
    })
}

pub(super) extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Status {
    enter(|_| give(uuid, || check_device(device).map(|()| *b"gputestsimulator")))
}

pub(super) extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Status {
    enter(|_| give(bytes, || check_device(device).map(|()| MEMORY_BYTES)))
}

pub(super) extern "C" fn cuDeviceGetAttribute(
    value: Out<i32>,
    attribute: i32,
    device: i32,
) -> Status {
    enter(|_| {
        check_device(device)?;
        give(value, || card().attribute(attribute).ok_or(INVALID_VALUE))
    })
}

/// A device is not its own peer.
pub(super) extern "C" fn cuDeviceCanAccessPeer(
    can_access: Out<i32>,
    device: i32,
    peer: i32,
) -> Status {
    enter(|_| give(can_access, || check_device(device | peer).map(|()| 0)))
}
