//! Device, pinned and managed memory, pools, copies and memsets.

use super::call::{add_on, at, download, kernel, on_host, start, upload};

const TOO_MUCH: u64 = 1 << 50;
const HOST: u64 = 1;
const DEVICE: u64 = 2;
const UNIFIED: u64 = 4;

pub fn allocation() {
    start();
    let mut x = 1_u64;
    let mut pitch = 0_u64;
    call! {
        cuMemAlloc_v2(&mut x, 0);
        cuMemAlloc_v2(0, 16);
        cuMemAlloc_v2(&mut x, TOO_MUCH);
        cuMemAlloc_v2(&mut x, u64::MAX);
        cuMemAlloc_v2(&mut x, 100);
    }
    show!(x % 256);
    call! {
        cuMemFree_v2(0);
        cuMemFree_v2(x + 4);
        cuMemFree_v2(4096);
        cuMemFreeHost(x);
        cuMemFree_v2(x);
        cuMemFree_v2(x);
        cuMemAllocAsync(&mut x, 0, 0);
    }
    show!(x);
    call! {
        cuMemFreeAsync(0, 0);
        cuMemAllocAsync(0, 16, 0);
        cuMemAllocAsync(&mut x, TOO_MUCH, 0);
        cuMemAllocAsync(&mut x, 100, 0);
        cuMemFreeAsync(x + 4, 0);
        cuMemFreeAsync(x, 0);
        cuMemFreeAsync(x, 0);
        cuMemAllocAsync(&mut x, 100, 0);
        cuStreamSynchronize(0);
        cuMemFree_v2(x);
        cuMemAlloc_v2(&mut x, 100);
        cuMemFreeAsync(x, 0);
        cuMemAllocPitch_v2(&mut x, &mut pitch, 100, 3, 3);
        cuMemAllocPitch_v2(&mut x, &mut pitch, 600, 3, 4);
        cuMemGetInfo_v2(0, 0);
    }
    show!(pitch);
}

pub fn copies() {
    let context = start();
    let x = upload(&[1, 2, 3, 4]);
    let y = upload(&[0; 4]);
    let mut host = [9; 8];
    call! {
        cuMemcpyHtoD_v2(x, &host, 17);
        cuMemcpyHtoD_v2(x + 12, &host, 8);
        cuMemcpyHtoD_v2(0, &host, 4);
        cuMemcpyHtoD_v2(x, 0, 4);
        cuMemcpyHtoD_v2(0, 0, 0);
        cuMemcpyHtoDAsync_v2(x, &host, 17, 0);
        cuMemcpyDtoH_v2(&mut host, x, 17);
        cuMemcpyDtoH_v2(&mut host, 0, 4);
        cuMemcpyDtoH_v2(0, x, 4);
        cuMemcpyDtoH_v2(0, 0, 0);
        cuMemcpyDtoHAsync_v2(&mut host, x + 4, 16, 0);
        cuMemcpyDtoD_v2(y, x, 17);
        cuMemcpyDtoD_v2(y, 0, 4);
        cuMemcpyDtoD_v2(0, 0, 0);
        cuMemcpyDtoD_v2(y, &host, 4);
        cuMemcpyDtoD_v2(y + 4, x, 8);
        cuMemcpyDtoDAsync_v2(y + 12, x, 4, 0);
    }
    show!(download::<i32>(y, 4), host);
    call! {
        cuMemcpy(&mut host, x, 16);
        cuMemcpyAsync(y, &host, 8, 0);
        cuMemcpy(y + 8, x + 8, 4);
        cuMemcpy(y, x, 17);
        cuMemcpyPeer(y + 12, context, x + 4, context, 4);
        cuMemcpyPeerAsync(y, context, x + 12, context, 4, 0);
        cuMemcpy(&mut host, &[7], 4);
    }
    show!(download::<i32>(y, 4), host);
    call!(cuMemFree_v2(x); cuMemcpyDtoH_v2(&mut host, x, 4); cuMemcpyHtoD_v2(x, &host, 4));
}

pub fn memsets() {
    start();
    let x = upload(&[0_u8; 24]);
    call! {
        cuMemsetD8_v2(x, 1, 25);
        cuMemsetD8_v2(0, 1, 4);
        cuMemsetD8_v2(0, 1, 0);
        cuMemsetD16_v2(x + 1, 1, 2);
        cuMemsetD32_v2(x + 2, 1, 2);
        cuMemsetD32_v2(x, 1, 7);
        cuMemsetD8_v2(x + 1, 7, 2);
        cuMemsetD8Async(x + 3, 8, 1, 0);
        cuMemsetD16_v2(x + 4, 0x0102, 2);
        cuMemsetD16Async(x + 8, 0x0304, 1, 0);
        cuMemsetD32_v2(x + 12, 0x0506_0708, 2);
        cuMemsetD32Async(x + 20, 0x090a_0b0c, 1, 0);
    }
    show!(download::<u8>(x, 24));
    call! {
        cuMemsetD8_v2(x, 0, 24);
        cuMemsetD2D8_v2(x, 2, 1, 3, 2);
        cuMemsetD2D8_v2(x, 8, 1, 3, 4);
        cuMemsetD2D16_v2(x, 7, 1, 1, 2);
        cuMemsetD2D8_v2(x, 8, 1, 0, 2);
        cuMemsetD2D8_v2(x, 8, 1, 2, 3);
        cuMemsetD2D16Async(x + 2, 8, 0x0203, 1, 2, 0);
        cuMemsetD2D32Async(x + 4, 16, 0x0405_0607, 1, 2, 0);
    }
    show!(download::<u8>(x, 24));
}

/// One side of a `CUDA_MEMCPY2D`.
fn side(kind: u64, address: u64, [x, y]: [u64; 2], pitch: u64) -> [u64; 7] {
    let [host, device] = if kind == HOST {
        [address, 0]
    } else {
        [0, address]
    };
    [x, y, kind, host, device, 0, pitch]
}

fn copy(from: [u64; 7], to: [u64; 7], width: u64, height: u64) -> Vec<u64> {
    [&from[..], &to, &[width, height]].concat()
}

pub fn copies_in_2d() {
    start();
    let host: [u8; 24] = std::array::from_fn(|index| index as u8);
    let x = upload(&[0_u8; 24]);
    let from = side(HOST, at(&host), [1, 1], 6);
    let to = side(DEVICE, x, [2, 0], 8);
    call! {
        cuMemcpy2D_v2(0);
        cuMemcpy2D_v2(&*copy(from, to, 7, 2));
        cuMemcpy2D_v2(&*copy(from, to, 6, 2));
        cuMemcpy2D_v2(&*copy(side(HOST, at(&host), [0, 0], 4), to, 2, 4));
        cuMemcpy2D_v2(&*copy(side(9, x, [0, 0], 6), to, 2, 2));
        cuMemcpy2D_v2(&*copy(side(HOST, 0, [0, 0], 6), to, 2, 2));
        cuMemcpy2D_v2(&*copy(side(HOST, at(&host), [0, 0], 0), to, 2, 2));
        cuMemcpy2D_v2(&*copy(side(HOST, at(&host), [0, 0], 0), to, 2, 1));
        cuMemcpy2D_v2(&*copy(side(HOST, at(&host), [0, 0], 1), to, 2, 1));
        cuMemcpy2D_v2(&*copy(from, to, 0, 2));
        cuMemcpy2D_v2(&*copy(from, to, 2, 0));
        cuMemsetD8_v2(x, 0, 24);
        cuMemcpy2DAsync_v2(&*copy(from, to, 3, 3), 0);
    }
    show!(download::<u8>(x, 24));
    let y = upload(&[0_u8; 12]);
    let mut back = [99_u8; 12];
    let into = side(UNIFIED, back.as_mut_ptr() as u64, [0, 0], 5);
    call! {
        cuMemcpy2DUnaligned_v2(&*copy(to, side(DEVICE, y, [0, 1], 3), 3, 3));
        cuMemcpy2D_v2(&*copy(side(UNIFIED, y, [0, 2], 3), into, 3, 2));
    }
    show!(download::<u8>(y, 12), back);
}

pub fn pinned_memory() {
    start();
    let mut handle = 1_u64;
    let mut flags = 0;
    call! {
        cuMemHostAlloc(&mut handle, 16, 64);
        cuMemHostAlloc(0, 16, 0);
        cuMemAllocHost_v2(&mut handle, TOO_MUCH);
        cuMemAllocHost_v2(&mut handle, 0);
    }
    show!(handle);
    let pinned = make!(cuMemHostAlloc(16, 6));
    *on_host(pinned) = [1, 2, 3, 4];
    let x = upload(&[0; 8]);
    call! {
        cuMemHostGetFlags(&mut flags, pinned);
        cuMemHostGetFlags(&mut 0, x);
        cuMemHostGetDevicePointer_v2(&mut handle, pinned, 1);
        cuMemHostGetDevicePointer_v2(&mut handle, &flags, 0);
        cuMemcpyHtoDAsync_v2(x, pinned, 32, 0);
        cuMemcpyHtoDAsync_v2(x, pinned, 16, 0);
    }
    show!(
        flags,
        make!(cuMemHostGetDevicePointer_v2(pinned + 4, 0)) - pinned
    );
    show!(add_on(0, kernel(c"add"), pinned, 10));
    call!(cuMemcpyDtoHAsync_v2(pinned, x + 12, 4, 0); cuStreamSynchronize(0));
    show!(on_host(pinned), download::<i32>(x, 4));
    call! {
        cuMemsetD8_v2(pinned, 0, 4);
        cuMemFreeHost(0);
        cuMemFreeHost(&flags);
        cuMemFree_v2(pinned);
        cuMemFreeHost(pinned);
        cuMemFreeHost(pinned);
    }
}

pub fn managed_memory() {
    start();
    let mut handle = 1_u64;
    call! {
        cuMemAllocManaged(&mut handle, 16, 0);
        cuMemAllocManaged(&mut handle, 16, 4);
        cuMemAllocManaged(&mut handle, 0, 1);
    }
    let managed = make!(cuMemAllocManaged(16, 1));
    let plain = upload(&[0; 4]);
    let stream = make!(cuStreamCreate(1));
    // A `CUmemLocation` is a kind and then an ordinal.
    let [device, host, absent] = [1_u64, 2, 99 << 32 | 1];
    *on_host(managed) = [1, 2, 3, 4];
    call! {
        cuStreamAttachMemAsync(stream, managed, 0, 4);
        cuStreamAttachMemAsync(stream, managed, 16, 1);
        cuStreamAttachMemAsync(stream, managed, 8, 1);
        cuStreamAttachMemAsync(stream, managed, 16, 3);
        cuStreamAttachMemAsync(0, managed, 16, 4);
        cuStreamAttachMemAsync(stream, plain, 16, 1);
        cuMemPrefetchAsync_v2(managed, 16, device, 0, stream);
        cuMemPrefetchAsync_v2(managed, 16, host, 0, stream);
        cuMemPrefetchAsync_v2(managed, 16, absent, 0, stream);
        cuMemPrefetchAsync_v2(managed, 16, device, 1, stream);
        cuMemPrefetchAsync_v2(plain, 16, device, 0, stream);
        cuMemAdvise_v2(managed, 16, 1, device);
        cuMemAdvise_v2(managed, 16, 99, device);
        cuMemAdvise_v2(managed, 16, 3, absent);
        cuMemAdvise_v2(plain, 16, 1, device);
    }
    show!(add_on(stream, kernel(c"add"), managed, 10));
    call!(cuMemcpyAsync(plain, managed, 16, stream); cuStreamSynchronize(stream));
    show!(on_host(managed), download::<i32>(plain, 4));
    call!(cuMemFreeHost(managed); cuMemFreeAsync(managed, stream); cuMemFree_v2(managed));
}

pub fn pools() {
    start();
    let mut handle = 0_u64;
    let mut properties = [0_i32; 22];
    let default = make!(cuDeviceGetDefaultMemPool(0));
    call!(cuDeviceGetDefaultMemPool(&mut handle, 99); cuMemPoolCreate(&mut handle, &properties));
    // Pinned memory, with no handle to share, on device 0.
    properties[..4].copy_from_slice(&[1, 0, 1, 0]);
    let pool = make!(cuMemPoolCreate(&properties));
    let attribute = |number: i32| {
        let mut value = 0_u64;
        (
            status!(cuMemPoolGetAttribute(pool, number, &mut value)),
            value,
        )
    };
    show!(
        make!(cuDeviceGetMemPool(0)) == default,
        [1, 2, 3, 4, 7, 8, 99].map(attribute)
    );
    let x = make!(cuMemAllocFromPoolAsync(1000, pool, 0));
    call!(cuDeviceSetMemPool(0, pool));
    let y = make!(cuMemAllocAsync(24, 0));
    call! {
        cuMemFreeAsync(x, 0);
        cuStreamSynchronize(0);
        cuMemPoolSetAttribute(pool, 1, &0);
        cuMemPoolSetAttribute(pool, 4, &u64::MAX);
        cuMemPoolSetAttribute(pool, 7, &0_u64);
        cuMemPoolSetAttribute(pool, 8, &1_u64);
        cuMemPoolTrimTo(pool, 0);
        cuMemPoolTrimTo(0, 0);
        cuMemAllocFromPoolAsync(&mut handle, 16, 0, 0);
    }
    show!([1, 4, 7, 8].map(attribute), attribute(5).1 >= 24);
    call! {
        cuMemPoolDestroy(default);
        cuMemPoolDestroy(0);
        cuMemPoolDestroy(pool);
        cuMemsetD8_v2(y, 0, 24);
        cuMemFreeAsync(y, 0);
    }
    show!(make!(cuDeviceGetMemPool(0)) == default);
}

pub fn pointers() {
    let context = start();
    let device = make!(cuMemAlloc_v2(100));
    let pinned = make!(cuMemAllocHost_v2(100));
    let managed = make!(cuMemAllocManaged(100, 1));
    for pointer in [device, pinned, managed] {
        let attribute = |number: i32| {
            let mut value = 0_u64;
            let status = status!(cuPointerGetAttribute(&mut value, number, pointer + 8));
            match value {
                _ if value == context => format!("{status}: the context"),
                _ if value >= pointer => format!("{status}: start + {}", value - pointer),
                _ => format!("{status}: {value}"),
            }
        };
        show!([1, 2, 3, 4, 8, 9, 11, 12, 99].map(attribute));
    }
    let mut start = 0_u64;
    let mut len = 0_u64;
    call! {
        cuPointerGetAttribute(&mut start, 2, &len);
        cuMemGetAddressRange_v2(&mut start, &mut len, 4096);
        cuMemGetAddressRange_v2(&mut start, &mut len, device + 100);
        cuMemGetAddressRange_v2(&mut start, &mut len, device + 99);
    }
    show!(start == device, len);
}
