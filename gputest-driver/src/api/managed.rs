//! Managed memory. The host and the device share one copy of it, so advice about where it should lie
//! is only checked.

use super::device::check_device;
use crate::call::{Call, Out, enter, give};
use crate::finding::StreamName;
use crate::handle::Handle;
use crate::memory::{Allocation, Kind};
use crate::status::{INVALID_VALUE, Result, Status, require};

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;
/// `CU_DEVICE_CPU`.
const HOST_ORDINAL: i32 = -1;

functions![
    cuMemAllocManaged,
    cuStreamAttachMemAsync,
    cuMemPrefetchAsync,
    cuMemPrefetchAsync_v2,
    cuMemAdvise,
    cuMemAdvise_v2,
];

/// A `CUmemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Location {
    pub kind: u32,
    pub ordinal: i32,
}

impl Location {
    pub const DEVICE: u32 = 1;
    const HOST: u32 = 2;
    /// The last of the kinds that are the host or a part of it.
    const HOST_NUMA_CURRENT: u32 = 4;

    fn of_ordinal(ordinal: i32) -> Self {
        let kind = if ordinal == HOST_ORDINAL {
            Self::HOST
        } else {
            Self::DEVICE
        };
        Self { kind, ordinal }
    }

    fn check(self) -> Result<()> {
        match self.kind {
            Self::DEVICE => check_device(self.ordinal),
            kind => require((Self::HOST..=Self::HOST_NUMA_CURRENT).contains(&kind)),
        }
    }
}

fn managed(call: &Call, address: u64, len: usize) -> Result<&Allocation> {
    let allocation = call.memory.holding(address).ok_or(INVALID_VALUE)?;
    require(allocation.kind == Kind::Managed && len as u64 <= allocation.end() - address)?;
    Ok(allocation)
}

pub(super) extern "C" fn cuMemAllocManaged(address: Out<u64>, len: usize, flags: u32) -> Status {
    enter(|call| {
        require(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        give(address, || {
            super::memory::allocate(call, len, Kind::Managed)
        })
    })
}

pub(super) extern "C" fn cuStreamAttachMemAsync(
    stream: Handle,
    address: u64,
    len: usize,
    flags: u32,
) -> Status {
    enter(|call| {
        let stream = call.stream(stream)?;
        let is_legacy = call.streams[stream].name == StreamName::Legacy;
        require(
            matches!(flags, ATTACH_GLOBAL | ATTACH_HOST) || flags == ATTACH_SINGLE && !is_legacy,
        )?;
        let allocation = managed(call, address, len)?;
        require(allocation.start == address && [0, allocation.len()].contains(&len))
    })
}

fn prefetch(call: &mut Call, address: u64, len: usize, to: Location, stream: Handle) -> Result<()> {
    call.stream(stream)?;
    managed(call, address, len)?;
    to.check()
}

pub(super) extern "C" fn cuMemPrefetchAsync(
    address: u64,
    len: usize,
    device: i32,
    stream: Handle,
) -> Status {
    enter(|call| prefetch(call, address, len, Location::of_ordinal(device), stream))
}

pub(super) extern "C" fn cuMemPrefetchAsync_v2(
    address: u64,
    len: usize,
    to: Location,
    flags: u32,
    stream: Handle,
) -> Status {
    enter(|call| require(flags == 0).and(prefetch(call, address, len, to, stream)))
}

fn advise(call: &Call, address: u64, len: usize, advice: u32, location: Location) -> Result<()> {
    managed(call, address, len)?;
    match advice {
        // These are about reading, or withdraw a preference, and ignore the location.
        1 | 2 | 4 => Ok(()),
        3 | 5 | 6 => require(location.check().is_ok()),
        _ => Err(INVALID_VALUE),
    }
}

pub(super) extern "C" fn cuMemAdvise(address: u64, len: usize, advice: u32, device: i32) -> Status {
    enter(|call| advise(call, address, len, advice, Location::of_ordinal(device)))
}

pub(super) extern "C" fn cuMemAdvise_v2(
    address: u64,
    len: usize,
    advice: u32,
    location: Location,
) -> Status {
    enter(|call| advise(call, address, len, advice, location))
}
