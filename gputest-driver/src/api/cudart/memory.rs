//! Device, pinned and managed memory, and pools.

use crate::api::managed::{
    Location, cuMemAdvise_v2, cuMemAllocManaged, cuMemPrefetchAsync_v2, cuStreamAttachMemAsync,
};
use crate::api::memory::{
    cuMemAlloc_v2, cuMemAllocPitch_v2, cuMemFree_v2, cuMemFreeHost, cuMemGetInfo_v2,
    cuMemHostAlloc, cuMemHostGetDevicePointer_v2, cuMemHostGetFlags,
};
use crate::api::pool::{
    PoolProperties, cuDeviceGetDefaultMemPool, cuDeviceGetMemPool, cuDeviceSetMemPool,
    cuMemAllocAsync, cuMemAllocFromPoolAsync, cuMemFreeAsync, cuMemPoolCreate, cuMemPoolDestroy,
    cuMemPoolGetAttribute, cuMemPoolSetAttribute, cuMemPoolTrimTo,
};
use crate::call::{Out, give, with_driver};
use crate::handle::Handle;
use crate::memory::Kind;
use crate::status::{Result, Status};

/// `cudaInvalidDeviceId`.
const NO_DEVICE: i32 = -2;

/// The start of a `cudaPointerAttributes`.
#[repr(C)]
struct PointerAttributes {
    memory_type: u32,
    device: i32,
    on_the_device: u64,
    on_the_host: u64,
}

/// The runtime gives null for no bytes, where the driver refuses.
fn unless_empty(
    address: Out<u64>,
    is_empty: bool,
    allocate: impl FnOnce(Out<u64>) -> Status,
) -> Result<()> {
    if is_empty {
        give(address, || Ok(0))
    } else {
        allocate(address).into()
    }
}

runtime! {
    fn cudaMemGetInfo(free: Out<usize>, total: Out<usize>) { cuMemGetInfo_v2(free, total) }
    fn cudaMalloc(address: Out<u64>, len: usize) { unless_empty(address, len == 0, |out| cuMemAlloc_v2(out, len)) }
    fn cudaFree(address: u64) { cuMemFree_v2(address) }

    fn cudaMallocPitch(address: Out<u64>, pitch: Out<usize>, width: usize, height: usize) {
        if width == 0 || height == 0 {
            return give(address, || Ok(0)).and(give(pitch, || Ok(0)));
        }
        cuMemAllocPitch_v2(address, pitch, width, height, 4)
    }

    fn cudaMallocHost(address: Out<u64>, len: usize) { cuMemHostAlloc(address, len, 0) }
    fn cudaHostAlloc(address: Out<u64>, len: usize, flags: u32) { cuMemHostAlloc(address, len, flags) }
    fn cudaFreeHost(address: u64) { cuMemFreeHost(address) }
    fn cudaHostGetFlags(flags: Out<u32>, address: u64) { cuMemHostGetFlags(flags, address) }

    fn cudaHostGetDevicePointer(on_the_device: Out<u64>, address: u64, flags: u32) {
        cuMemHostGetDevicePointer_v2(on_the_device, address, flags)
    }

    fn cudaMallocManaged(address: Out<u64>, len: usize, flags: u32) {
        unless_empty(address, len == 0, |out| cuMemAllocManaged(out, len, flags))
    }

    fn cudaStreamAttachMemAsync | cudaStreamAttachMemAsync_ptsz(stream: Handle, address: u64, len: usize, flags: u32) {
        cuStreamAttachMemAsync(stream, address, len, flags)
    }

    fn cudaMemPrefetchAsync | cudaMemPrefetchAsync_ptsz(
        address: u64, len: usize, to: Location, flags: u32, stream: Handle
    ) {
        cuMemPrefetchAsync_v2(address, len, to, flags, stream)
    }

    fn cudaMemAdvise(address: u64, len: usize, advice: u32, at: Location) { cuMemAdvise_v2(address, len, advice, at) }

    fn cudaMallocAsync | cudaMallocAsync_ptsz(address: Out<u64>, len: usize, stream: Handle) {
        cuMemAllocAsync(address, len, stream)
    }

    fn cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz(
        address: Out<u64>, len: usize, pool: Handle, stream: Handle
    ) {
        cuMemAllocFromPoolAsync(address, len, pool, stream)
    }

    fn cudaFreeAsync | cudaFreeAsync_ptsz(address: u64, stream: Handle) { cuMemFreeAsync(address, stream) }
    fn cudaDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) { cuDeviceGetDefaultMemPool(pool, device) }
    fn cudaDeviceGetMemPool(pool: Out<Handle>, device: i32) { cuDeviceGetMemPool(pool, device) }
    fn cudaDeviceSetMemPool(device: i32, pool: Handle) { cuDeviceSetMemPool(device, pool) }
    fn cudaMemPoolCreate(pool: Out<Handle>, properties: Option<&PoolProperties>) { cuMemPoolCreate(pool, properties) }
    fn cudaMemPoolDestroy(pool: Handle) { cuMemPoolDestroy(pool) }
    fn cudaMemPoolTrimTo(pool: Handle, bytes_to_keep: usize) { cuMemPoolTrimTo(pool, bytes_to_keep) }

    fn cudaMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut u64) {
        cuMemPoolGetAttribute(pool, attribute, value)
    }

    fn cudaMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const u64) {
        cuMemPoolSetAttribute(pool, attribute, value)
    }

    /// Unlike the driver, it has an answer for memory that it does not know.
    fn cudaPointerGetAttributes(out: Out<PointerAttributes>, address: u64) {
        let kind = with_driver(|call| Ok(call.memory.holding(address).map(|allocation| allocation.kind)))?;
        let (memory_type, device, on_the_device, on_the_host) = match kind {
            None => (0, NO_DEVICE, 0, address),
            Some(Kind::Pinned { .. }) => (1, 0, address, address),
            Some(Kind::Managed) => (3, 0, address, address),
            Some(_) => (2, 0, address, 0),
        };
        give(out, || Ok(PointerAttributes { memory_type, device, on_the_device, on_the_host }))
    }
}

/// CUDA 13 gave the names of these to what had been their second versions.
pub(super) mod cuda_12 {
    use crate::api::managed::{
        Location, cuMemAdvise, cuMemAdvise_v2, cuMemPrefetchAsync, cuMemPrefetchAsync_v2,
    };
    use crate::handle::Handle;

    runtime! {
        fn cudaMemPrefetchAsync | cudaMemPrefetchAsync_ptsz(address: u64, len: usize, device: i32, stream: Handle) {
            cuMemPrefetchAsync(address, len, device, stream)
        }

        fn cudaMemPrefetchAsync_v2 | cudaMemPrefetchAsync_v2_ptsz(
            address: u64, len: usize, to: Location, flags: u32, stream: Handle
        ) {
            cuMemPrefetchAsync_v2(address, len, to, flags, stream)
        }

        fn cudaMemAdvise(address: u64, len: usize, advice: u32, device: i32) {
            cuMemAdvise(address, len, advice, device)
        }

        fn cudaMemAdvise_v2(address: u64, len: usize, advice: u32, at: Location) {
            cuMemAdvise_v2(address, len, advice, at)
        }
    }
}
