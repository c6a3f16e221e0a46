//! The device, its properties and its primary context.

use crate::api::context::{
    cuCtxGetCacheConfig, cuCtxGetFlags, cuCtxGetLimit, cuCtxGetStreamPriorityRange,
    cuCtxSetCacheConfig, cuCtxSetCurrent, cuCtxSetLimit, cuCtxSynchronize,
    cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxSetFlags_v2, cuProfilerStart,
};
use crate::api::device::{
    check_device, cuDeviceCanAccessPeer, cuDeviceGet, cuDeviceGetAttribute, cuDeviceGetCount,
    cuDeviceGetName, cuDeviceGetUuid_v2, cuDeviceTotalMem_v2, cuDriverGetVersion,
};
use crate::call::{Out, ask, give, with_driver};
use crate::finding::FREED;
use crate::holder::Holder;
use crate::status::{Result, require};

/// `cudaDeviceMapHost`, which is always on.
const MAP_HOST: u32 = 8;

/// The attribute that fills each field of a `cudaDeviceProp` after `totalGlobalMem`, up to the reserved ones.
const PROPERTIES: &[i32] = &[
    8, 12, 10, 11, 1, 2, 3, 4, 5, 6, 7, 13, 9, 75, 76, 14, 51, 15, 16, 17, 18, 19, 20, 21, 77, 69,
    22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54, 55,
    56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 30, 31, 32, 33, 34, 50, 35, 40, 41, 36, 37,
    38, 108, 39, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 95, 96, 97, 100, 101, 106,
    109, 111, 99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120, 129,
];
/// The fields that are a `size_t`, and not an `int`.
const SIZES: [i32; 9] = [8, 9, 11, 14, 30, 51, 81, 97, 111];
/// The fields that CUDA 13 took out.
const REMOVED: [i32; 8] = [13, 15, 17, 20, 36, 69, 87, 96];
/// The `int`s at the end. CUDA 13 names seven of them, for features that the simulator lacks.
const RESERVED: usize = 63;
const NAME_BYTES: usize = 256;
/// The name, the UUID, and the two fields that only Windows has.
const IDENTITY_BYTES: usize = 288;

fn give_properties(out: *mut u8, device: i32, left_out: &[i32]) -> Result<()> {
    require(!out.is_null())?;
    let mut bytes = vec![0; NAME_BYTES];
    Result::from(cuDeviceGetName(
        bytes.as_mut_ptr(),
        NAME_BYTES as i32,
        device,
    ))?;
    bytes.extend(ask(|uuid| cuDeviceGetUuid_v2(uuid, device))?);
    bytes.resize(IDENTITY_BYTES, 0);
    bytes.extend(ask(|total| cuDeviceTotalMem_v2(total, device))?.to_le_bytes());
    for &attribute in PROPERTIES.iter().filter(|field| !left_out.contains(field)) {
        let value = i64::from(ask(|value| cuDeviceGetAttribute(value, attribute, device))?);
        let size = if SIZES.contains(&attribute) { 8 } else { 4 };
        bytes.resize(bytes.len().next_multiple_of(size), 0);
        bytes.extend(&value.to_le_bytes()[..size]);
    }
    bytes.resize(bytes.len() + RESERVED * size_of::<i32>(), 0);
    // SAFETY: the host code gives room for the structure.
    unsafe { out.copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}

/// Other modules share a launcher's context, so its reset only frees its own memory. That of a pool outlives a reset.
fn reset() -> Result<()> {
    let Some(holder) = Holder::current() else {
        return cuDevicePrimaryCtxReset_v2(0).into();
    };
    with_driver(|call| {
        let context = call.primary_context;
        let waited = call.wait_for_context(context);
        let site = call.site(FREED, None);
        call.memory.free_all(
            |made| made.holder == Some(holder) && made.context == context,
            &site,
        );
        waited
    })
}

runtime! {
    fn cudaDriverGetVersion(version: Out<i32>) { cuDriverGetVersion(version) }
    fn cudaRuntimeGetVersion(version: Out<i32>) { cuDriverGetVersion(version) }
    fn cudaGetDeviceCount(count: Out<i32>) { cuDeviceGetCount(count) }
    fn cudaGetDevice(device: Out<i32>) { cuDeviceGet(device, 0) }
    fn cudaInitDevice(device: i32, _device_flags: u32, _flags: u32) { check_device(device) }

    fn cudaSetDevice(device: i32) {
        check_device(device)?;
        cuCtxSetCurrent(with_driver(|call| {
            let primary = call.primary_context;
            call.activate(primary);
            Ok(primary)
        })?)
    }

    fn cudaGetDeviceProperties(properties: *mut u8, device: i32) { give_properties(properties, device, &REMOVED) }
    /// CUDA 12's header gives the function this name.
    fn cudaGetDeviceProperties_v2(properties: *mut u8, device: i32) { give_properties(properties, device, &[]) }

    fn cudaDeviceGetAttribute(value: Out<i32>, attribute: i32, device: i32) {
        cuDeviceGetAttribute(value, attribute, device)
    }

    fn cudaDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) { cuDeviceCanAccessPeer(can, device, peer) }
    fn cudaSetDeviceFlags(flags: u32) { cuDevicePrimaryCtxSetFlags_v2(0, flags & !MAP_HOST) }
    fn cudaGetDeviceFlags(flags: Out<u32>) { give(flags, || Ok(ask(|flags| cuCtxGetFlags(flags))? | MAP_HOST)) }
    fn cudaDeviceSynchronize() { cuCtxSynchronize() }
    fn cudaDeviceReset() { reset() }
    fn cudaDeviceGetLimit(value: Out<usize>, limit: u32) { cuCtxGetLimit(value, limit) }
    fn cudaDeviceSetLimit(limit: u32, value: usize) { cuCtxSetLimit(limit, value) }
    fn cudaDeviceGetCacheConfig(config: Out<u32>) { cuCtxGetCacheConfig(config) }
    fn cudaDeviceSetCacheConfig(config: u32) { cuCtxSetCacheConfig(config) }

    fn cudaDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
        cuCtxGetStreamPriorityRange(least, greatest)
    }

    fn cudaProfilerStart() { cuProfilerStart() }
    fn cudaProfilerStop() { cuProfilerStart() }
}

pub(super) mod cuda_12 {
    use super::give_properties;
    use crate::call::{Out, give};

    /// The release whose headers this follows.
    pub const VERSION: i32 = 12_080;

    runtime! {
        fn cudaRuntimeGetVersion(version: Out<i32>) { give(version, || Ok(VERSION)) }
        fn cudaGetDeviceProperties(properties: *mut u8, device: i32) { give_properties(properties, device, &[]) }
    }
}
