//! One stream of work on the GPU, and the memory that is allocated in its order.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaStream, result};

use super::gate::{Activity, Turn, refuse_if_halted, take_turn};
use super::guard::BAND;
use super::physical_device::PhysicalDevice;
use super::status::Doing;
use crate::backend::builtin::{Builtin, THREADS};
use crate::base::error::Result;
use crate::base::sync::lock;

/// A new stream in the primary context of a device.
pub(crate) fn stream_for_a_test(ordinal: usize) -> Result<Arc<CudaStream>> {
    // cudarc keeps an error from `Drop` for the next call on the same value, so each test has its own.
    let context = CudaContext::new(ordinal).doing("start")?;
    // SAFETY: tracking is on again before any slice exists. With it on, the first stream would wait
    // for every other test's kernels.
    let stream = unsafe {
        context.disable_event_tracking();
        let stream = context.new_stream();
        context.enable_event_tracking();
        stream
    };
    stream.doing("make a stream")
}

pub(super) struct Stream {
    pub device: &'static PhysicalDevice,
    pub inner: Arc<CudaStream>,
    /// The start and length of each allocation, less its guard bands.
    pub allocations: Mutex<BTreeMap<u64, usize>>,
}

impl Stream {
    /// Makes the context current, as every call to the driver needs.
    pub fn bind(&self) -> Result<()> {
        refuse_if_halted()?;
        self.inner.context().bind_to_thread().doing("resume")
    }

    /// Starts one of the runtime's own kernels, with each argument as its bytes, and does not wait.
    ///
    /// # Safety
    ///
    /// The arguments must be as many and as large as the kernel's parameters, and the kernel must
    /// write no host memory but a mailbox that the caller holds.
    pub unsafe fn enqueue(&self, kernel: Builtin, grid: [u32; 3], args: &[&[u8]]) -> Result<()> {
        self.bind()?;
        let function = self.device.builtin(kernel)?;
        let mut args: Vec<*mut c_void> = args
            .iter()
            .map(|arg| arg.as_ptr().cast_mut().cast())
            .collect();
        // SAFETY: the caller vouches for the arguments. The driver only reads them, and does so
        // before it returns.
        unsafe {
            result::launch_kernel(
                function.0,
                grid.into(),
                (THREADS as u32, 1, 1),
                0,
                self.inner.cu_stream(),
                &mut args,
            )
        }
        .doing("start one of gputest's kernels")
    }

    /// Sets every byte, and does not wait.
    pub fn set_bytes(&self, address: u64, len: usize, byte: u8) -> Result<()> {
        self.bind()?;
        // SAFETY: only device memory is written.
        unsafe { result::memset_d8_async(address, byte, len, self.inner.cu_stream()) }
            .doing("fill a buffer")
    }

    /// Waits for all that has been started.
    pub fn wait(&self) -> Result<()> {
        self.bind()?;
        self.inner.synchronize().doing("finish its work")
    }

    /// Allocates `len` bytes between two guard bands.
    pub fn allocate(&self, len: usize) -> Result<u64> {
        self.bind()?;
        let refusal = || {
            self.device
                .info
                .out_of_memory(len, self.device.memory_bytes)
        };
        if len > self.device.memory_bytes {
            return Err(refusal());
        }
        let total = len + 2 * BAND as usize;
        let stream = self.inner.cu_stream();
        let _turn = self.turn_to_allocate()?;
        // SAFETY: the stream is live, and the memory is only ever read as bytes.
        let start = unsafe {
            if self.device.has_pools {
                result::malloc_async(stream, total)
            } else {
                result::malloc_sync(total)
            }
        };
        if start.is_err_and(|error| error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
            return Err(refusal());
        }
        let address = start.doing("allocate")? + BAND;
        lock(&self.allocations).insert(address, len);
        Ok(address)
    }

    pub fn free(&self, address: u64) {
        if lock(&self.allocations).remove(&address).is_some()
            && self.bind().is_ok()
            && let Ok(_turn) = self.turn_to_allocate()
        {
            let start = address - BAND;
            let stream = self.inner.cu_stream();
            // SAFETY: this back end allocated it, and has just forgotten it. Freeing fails only
            // after a fault, which has been reported.
            let _ = unsafe {
                if self.device.has_pools {
                    result::free_async(start, stream)
                } else {
                    result::free_sync(start)
                }
            };
        }
    }

    /// Only a device with no pools allocates outside the stream, and needs a turn for it.
    fn turn_to_allocate(&self) -> Result<Option<Turn<'static>>> {
        (!self.device.has_pools)
            .then(|| take_turn(Activity::Loading))
            .transpose()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.bind()?;
        // SAFETY: the driver has copied pageable memory by the time it returns.
        unsafe { result::memcpy_htod_async(address, bytes, self.inner.cu_stream()) }
            .doing("take an upload")
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        self.bind()?;
        // SAFETY: `into` stays borrowed until the stream has finished with it.
        unsafe { result::memcpy_dtoh_async(into, address, self.inner.cu_stream()) }
            .doing("give a buffer back")?;
        self.wait()
    }
}
