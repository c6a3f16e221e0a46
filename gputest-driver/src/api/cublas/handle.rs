//! Handles, their settings, and cuBLAS's statuses.

use crate::call::{Call, Out, enter_anyway};
use crate::handle::Handle;
use crate::objects::BlasHandle;
use crate::status::{Result, Status};

const NOT_INITIALIZED: Status = Status(1);
pub(super) const INVALID_VALUE: Status = Status(7);
pub(super) const EXECUTION_FAILED: Status = Status(13);
pub(super) const INTERNAL_ERROR: Status = Status(14);
pub(crate) const NOT_SUPPORTED: Status = Status(15);
/// cuBLAS 13.0.
const VERSION: u32 = 130_000;

functions![
    cublasCreate_v2,
    cublasDestroy_v2,
    cublasGetVersion_v2,
    cublasSetStream_v2,
    cublasGetStream_v2,
    cublasSetPointerMode_v2,
    cublasGetPointerMode_v2,
    cublasSetMathMode,
    cublasGetMathMode,
    cublasSetWorkspace_v2,
];

pub(super) fn settings(call: &mut Call, handle: Handle) -> Result<&mut BlasHandle> {
    call.blas_handles
        .get_mut(handle)
        .map_err(|_| NOT_INITIALIZED)
}

fn get<T>(handle: Handle, out: Out<T>, setting: fn(&BlasHandle) -> T) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| {
        let value = setting(settings(call, handle)?);
        out.ok_or(INVALID_VALUE)?.write(value);
        Ok(())
    })
}

fn set(handle: Handle, change: impl FnOnce(&mut BlasHandle)) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| settings(call, handle).map(change))
}

extern "C" fn cublasCreate_v2(out: Out<Handle>) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| {
        let out = out.ok_or(INVALID_VALUE)?;
        call.start_as_the_runtime_does();
        out.write(call.blas_handles.insert(BlasHandle::default()));
        Ok(())
    })
}

extern "C" fn cublasDestroy_v2(handle: Handle) -> Status {
    enter_anyway(INTERNAL_ERROR, |call| {
        call.blas_handles
            .remove(handle)
            .map(drop)
            .map_err(|_| NOT_INITIALIZED)
    })
}

extern "C" fn cublasGetVersion_v2(_handle: Handle, version: Out<u32>) -> Status {
    enter_anyway(INTERNAL_ERROR, |_| {
        version.ok_or(INVALID_VALUE)?.write(VERSION);
        Ok(())
    })
}

extern "C" fn cublasSetStream_v2(handle: Handle, stream: Handle) -> Status {
    set(handle, |settings| settings.stream = stream)
}

extern "C" fn cublasGetStream_v2(handle: Handle, stream: Out<Handle>) -> Status {
    get(handle, stream, |settings| settings.stream)
}

extern "C" fn cublasSetPointerMode_v2(handle: Handle, mode: u32) -> Status {
    match mode {
        0 | 1 => set(handle, |settings| settings.scalars_on_device = mode == 1),
        _ => INVALID_VALUE,
    }
}

extern "C" fn cublasGetPointerMode_v2(handle: Handle, mode: Out<u32>) -> Status {
    get(handle, mode, |settings| settings.scalars_on_device.into())
}

/// A mode may only allow less precision, and the products here always have more.
extern "C" fn cublasSetMathMode(handle: Handle, mode: u32) -> Status {
    set(handle, |settings| settings.math_mode = mode)
}

extern "C" fn cublasGetMathMode(handle: Handle, mode: Out<u32>) -> Status {
    get(handle, mode, |settings| settings.math_mode)
}

/// The products here need no workspace.
extern "C" fn cublasSetWorkspace_v2(handle: Handle, _address: u64, _len: usize) -> Status {
    set(handle, |_| ())
}
