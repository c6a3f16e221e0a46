//! Copies and memsets, of memory and of device variables.

use super::error::{INVALID_DIRECTION, INVALID_PITCH};
use super::loading::variable;
use crate::api::copy::{Place, copy};
use crate::api::device::check_device;
use crate::api::memset::{cuMemsetD2D8_v2, cuMemsetD2D8Async, cuMemsetD8_v2, cuMemsetD8Async};
use crate::call::{Out, give, with_driver};
use crate::execution::Rows;
use crate::failed_call::require_that;
use crate::handle::Handle;
use crate::status::{INVALID_VALUE, Result, require};

/// Values of `cudaMemcpyKind`.
const HOST_TO_HOST: u32 = 0;
const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const DEFAULT: u32 = 4;

/// `stream` is `None` for a call that has none.
fn copy_rows(to: Rows, from: Rows, kind: u32, stream: Option<Handle>) -> Result<()> {
    let [to_place, from_place] = match kind {
        HOST_TO_HOST | DEFAULT => [Place::Anywhere; 2],
        HOST_TO_DEVICE => [Place::Device, Place::Anywhere],
        DEVICE_TO_HOST => [Place::Anywhere, Place::Device],
        DEVICE_TO_DEVICE => [Place::Device; 2],
        _ => return Err(INVALID_DIRECTION),
    };
    with_driver(|call| {
        let copied = copy(call, (to_place, to), (from_place, from), stream);
        if copied == Err(INVALID_VALUE) {
            for (side, place, rows) in [("destination", to_place, to), ("source", from_place, from)]
            {
                require_that(rows.start != 0, || format!("the {side} is null"))?;
                let is_misplaced =
                    matches!(place, Place::Device) && call.memory.is_pageable(rows.start);
                require_that(!is_misplaced, || {
                    format!(
                        "the copy's direction puts the {side} on the device, and it is the host's memory"
                    )
                })?;
            }
        }
        copied
    })
}

fn copy_bytes(to: u64, from: u64, len: usize, kind: u32, stream: Option<Handle>) -> Result<()> {
    copy_rows(Rows::one(to, len), Rows::one(from, len), kind, stream)
}

/// Each side is an address and a pitch.
fn copy_2d(
    sides: [(u64, u64); 2],
    width: u64,
    height: u64,
    kind: u32,
    stream: Option<Handle>,
) -> Result<()> {
    let [to, from] = sides.map(|(start, pitch)| Rows {
        start,
        width,
        height,
        pitch,
    });
    if !to.is_empty() && width > to.pitch.min(from.pitch) {
        return Err(if height == 1 {
            INVALID_VALUE
        } else {
            INVALID_PITCH
        });
    }
    copy_rows(to, from, kind, stream)
}

/// The address of some bytes of a variable. `with_the_host` is the one kind of copy that may have the
/// host on its other side.
fn in_variable(
    shadow: usize,
    offset: usize,
    len: usize,
    kind: u32,
    with_the_host: u32,
) -> Result<u64> {
    let (start, size) = variable(shadow)?;
    require(len == 0 || offset.saturating_add(len) <= size)?;
    if [with_the_host, DEVICE_TO_DEVICE, DEFAULT].contains(&kind) {
        Ok(start.wrapping_add(offset as u64))
    } else {
        Err(INVALID_DIRECTION)
    }
}

runtime! {
    fn cudaMemcpy | cudaMemcpy_ptds(to: u64, from: u64, len: usize, kind: u32) { copy_bytes(to, from, len, kind, None) }

    fn cudaMemcpyAsync | cudaMemcpyAsync_ptsz(to: u64, from: u64, len: usize, kind: u32, stream: Handle) {
        copy_bytes(to, from, len, kind, Some(stream))
    }

    fn cudaMemcpy2D | cudaMemcpy2D_ptds(
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32
    ) {
        copy_2d([(to, to_pitch), (from, from_pitch)], width, height, kind, None)
    }

    fn cudaMemcpy2DAsync | cudaMemcpy2DAsync_ptsz(
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32, stream: Handle
    ) {
        copy_2d([(to, to_pitch), (from, from_pitch)], width, height, kind, Some(stream))
    }

    fn cudaMemcpyPeer(to: u64, to_device: i32, from: u64, from_device: i32, len: usize) {
        check_device(to_device | from_device)?;
        copy_bytes(to, from, len, DEVICE_TO_DEVICE, None)
    }

    fn cudaMemcpyPeerAsync(to: u64, to_device: i32, from: u64, from_device: i32, len: usize, stream: Handle) {
        check_device(to_device | from_device)?;
        copy_bytes(to, from, len, DEVICE_TO_DEVICE, Some(stream))
    }

    fn cudaMemcpyToSymbol | cudaMemcpyToSymbol_ptds(to: usize, from: u64, len: usize, offset: usize, kind: u32) {
        copy_bytes(in_variable(to, offset, len, kind, HOST_TO_DEVICE)?, from, len, kind, None)
    }

    fn cudaMemcpyToSymbolAsync | cudaMemcpyToSymbolAsync_ptsz(
        to: usize, from: u64, len: usize, offset: usize, kind: u32, stream: Handle
    ) {
        copy_bytes(in_variable(to, offset, len, kind, HOST_TO_DEVICE)?, from, len, kind, Some(stream))
    }

    fn cudaMemcpyFromSymbol | cudaMemcpyFromSymbol_ptds(to: u64, from: usize, len: usize, offset: usize, kind: u32) {
        copy_bytes(to, in_variable(from, offset, len, kind, DEVICE_TO_HOST)?, len, kind, None)
    }

    fn cudaMemcpyFromSymbolAsync | cudaMemcpyFromSymbolAsync_ptsz(
        to: u64, from: usize, len: usize, offset: usize, kind: u32, stream: Handle
    ) {
        copy_bytes(to, in_variable(from, offset, len, kind, DEVICE_TO_HOST)?, len, kind, Some(stream))
    }

    fn cudaGetSymbolAddress(address: Out<u64>, shadow: usize) { give(address, || Ok(variable(shadow)?.0)) }
    fn cudaGetSymbolSize(size: Out<usize>, shadow: usize) { give(size, || Ok(variable(shadow)?.1)) }

    fn cudaMemset | cudaMemset_ptds(start: u64, value: i32, len: u64) { cuMemsetD8_v2(start, value as u8, len) }

    fn cudaMemsetAsync | cudaMemsetAsync_ptsz(start: u64, value: i32, len: u64, stream: Handle) {
        cuMemsetD8Async(start, value as u8, len, stream)
    }

    fn cudaMemset2D | cudaMemset2D_ptds(start: u64, pitch: u64, value: i32, width: u64, height: u64) {
        cuMemsetD2D8_v2(start, pitch, value as u8, width, height)
    }

    fn cudaMemset2DAsync | cudaMemset2DAsync_ptsz(
        start: u64, pitch: u64, value: i32, width: u64, height: u64, stream: Handle
    ) {
        cuMemsetD2D8Async(start, pitch, value as u8, width, height, stream)
    }
}
