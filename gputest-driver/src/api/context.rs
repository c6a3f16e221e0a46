//! Contexts and their limits.

use gputest_sim::limits::LOCAL_BYTES;

use super::device::check_device;
use super::module::{check_cache_config, unload};
use crate::call::{Call, Out, enter, give, give_if_wanted};
use crate::card::GREATEST_PRIORITY;
use crate::finding::FREED;
use crate::handle::Handle;
use crate::objects::Context;
use crate::state::with_context_stack;
use crate::status::{INVALID_CONTEXT, INVALID_VALUE, NOT_SUPPORTED, Result, Status, require};

const STACK_SIZE: u32 = 0;
const PRINTF_FIFO_SIZE: u32 = 1;
const MALLOC_HEAP_SIZE: u32 = 2;
const LAST_LIMIT: u32 = 6;

functions![
    cuDevicePrimaryCtxRetain,
    cuDevicePrimaryCtxRelease_v2,
    cuDevicePrimaryCtxReset_v2,
    cuDevicePrimaryCtxGetState,
    cuDevicePrimaryCtxSetFlags_v2,
    cuCtxCreate_v2,
    cuCtxCreate_v3,
    cuCtxCreate_v4,
    cuCtxDestroy_v2,
    cuCtxGetCurrent,
    cuCtxSetCurrent,
    cuCtxPushCurrent_v2,
    cuCtxPopCurrent_v2,
    cuCtxGetDevice,
    cuCtxGetFlags,
    cuCtxSetFlags,
    cuCtxSynchronize,
    cuCtxGetLimit,
    cuCtxSetLimit,
    cuCtxGetCacheConfig,
    cuCtxSetCacheConfig,
    cuCtxGetStreamPriorityRange,
    cuProfilerStart | cuProfilerStop,
];

/// The lowest three bits choose at most one way of waiting.
fn check_flags(flags: u32) -> Result<()> {
    require(flags <= 0xff && (flags & 7).count_ones() <= 1)
}

/// Frees all that a context holds, once its work has ended. Memory from a pool outlives it.
fn clear(call: &mut Call, context: Handle) {
    for stream in call.streams.find(|stream| stream.context == context) {
        call.remove_stream(stream);
    }
    call.events.remove_all(|event| event.context == context);
    let site = call.site(FREED, None);
    call.memory.free_all(|made| made.context == context, &site);
    for module in call.modules.find(|module| module.context == context) {
        unload(call, module);
    }
    call.contexts[context] = Context {
        flags: call.contexts[context].flags,
        ..Context::default()
    };
}

extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    enter(|call| {
        give(context, || {
            check_device(device).map(|()| call.retain_primary_context())
        })
    })
}

extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    enter(|call| {
        check_device(device)?;
        let context = call.primary_context;
        // Another thread may retain it during the wait.
        let waited = if call.primary_retains == 1 {
            call.wait_for_context(context)
        } else {
            Ok(())
        };
        call.primary_retains = call.primary_retains.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        if call.primary_retains == 0 {
            clear(call, context);
        }
        waited
    })
}

pub(super) extern "C" fn cuDevicePrimaryCtxReset_v2(device: i32) -> Status {
    enter(|call| {
        check_device(device)?;
        let context = call.primary_context;
        let waited = call.wait_for_context(context);
        clear(call, context);
        waited
    })
}

extern "C" fn cuDevicePrimaryCtxGetState(
    device: i32,
    flags: Out<u32>,
    is_active: Out<i32>,
) -> Status {
    enter(|call| {
        check_device(device)?;
        let context = &call.contexts[call.primary_context];
        give(flags, || Ok(context.flags))?;
        give(is_active, || Ok(context.is_active.into()))
    })
}

pub(super) extern "C" fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Status {
    enter(|call| {
        check_device(device)?;
        check_flags(flags)?;
        let context = call.primary_context;
        call.contexts[context].flags = flags;
        Ok(())
    })
}

fn create(call: &mut Call, out: Out<Handle>, flags: u32, device: i32) -> Result<()> {
    give(out, || {
        check_device(device)?;
        check_flags(flags)?;
        let context = call.contexts.insert(Context {
            flags,
            ..Context::default()
        });
        call.activate(context);
        with_context_stack(|stack| stack.push(context));
        Ok(context)
    })
}

extern "C" fn cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: i32) -> Status {
    enter(|call| create(call, context, flags, device))
}

/// The parameters give a context a part of the device, which the simulator cannot do.
extern "C" fn cuCtxCreate_v3(
    context: Out<Handle>,
    _parameters: usize,
    count: i32,
    flags: u32,
    device: i32,
) -> Status {
    enter(|call| match count {
        0 => create(call, context, flags, device),
        _ => Err(NOT_SUPPORTED),
    })
}

/// A `CUctxCreateParams`.
#[repr(C)]
struct CreateParameters {
    affinities: usize,
    affinity_count: i32,
    graphics: usize,
}

extern "C" fn cuCtxCreate_v4(
    context: Out<Handle>,
    parameters: Option<&CreateParameters>,
    flags: u32,
    device: i32,
) -> Status {
    enter(|call| match parameters {
        Some(asked) if asked.affinity_count != 0 || asked.graphics != 0 => Err(NOT_SUPPORTED),
        _ => create(call, context, flags, device),
    })
}

extern "C" fn cuCtxDestroy_v2(context: Handle) -> Status {
    enter(|call| {
        require(context != Handle::NULL)?;
        if context == call.primary_context || call.contexts.get(context).is_err() {
            return Err(INVALID_CONTEXT);
        }
        let waited = call.wait_for_context(context);
        clear(call, context);
        call.contexts.remove(context)?;
        with_context_stack(|stack| stack.pop_if(|current| *current == context));
        waited
    })
}

extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    enter(|_| {
        give(context, || {
            Ok(with_context_stack(|stack| stack.last().copied()).unwrap_or_default())
        })
    })
}

pub(super) extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    enter(|call| {
        let context = Some(context).filter(|&context| context != Handle::NULL);
        if context.is_some_and(|context| call.contexts.get(context).is_err()) {
            return Err(INVALID_CONTEXT);
        }
        with_context_stack(|stack| {
            stack.pop();
            stack.extend(context);
        });
        Ok(())
    })
}

extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    enter(|call| {
        require(context != Handle::NULL)?;
        call.contexts.get(context).map_err(|_| INVALID_CONTEXT)?;
        with_context_stack(|stack| stack.push(context));
        Ok(())
    })
}

extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Status {
    enter(|_| {
        give_if_wanted(
            context,
            with_context_stack(Vec::pop).ok_or(INVALID_CONTEXT)?,
        );
        Ok(())
    })
}

extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Status {
    enter(|call| give(device, || call.context().map(|_| 0)))
}

pub(super) extern "C" fn cuCtxGetFlags(flags: Out<u32>) -> Status {
    enter(|call| give(flags, || Ok(call.context_mut()?.flags)))
}

extern "C" fn cuCtxSetFlags(flags: u32) -> Status {
    enter(|call| {
        check_flags(flags)?;
        call.context_mut()?.flags = flags;
        Ok(())
    })
}

pub(super) extern "C" fn cuCtxSynchronize() -> Status {
    enter(|call| {
        let context = call.context()?;
        call.refuse_in_any_capture()?;
        call.wait_for_context(context)
    })
}

fn limit_in(context: &mut Context, limit: u32) -> Result<&mut usize> {
    let usual = if limit == PRINTF_FIFO_SIZE {
        gputest_sim::limits::PRINTED_BYTES
    } else {
        0
    };
    match limit {
        STACK_SIZE => Ok(&mut context.limits.stack_bytes),
        MALLOC_HEAP_SIZE => Ok(&mut context.limits.heap_bytes),
        _ if limit <= LAST_LIMIT => Ok(context.other_limits.entry(limit).or_insert(usual)),
        _ => Err(INVALID_VALUE),
    }
}

pub(super) extern "C" fn cuCtxGetLimit(value: Out<usize>, limit: u32) -> Status {
    enter(|call| give(value, || limit_in(call.context_mut()?, limit).copied()))
}

pub(super) extern "C" fn cuCtxSetLimit(limit: u32, value: usize) -> Status {
    enter(|call| {
        require(limit != STACK_SIZE || value <= LOCAL_BYTES)?;
        *limit_in(call.context_mut()?, limit)? = value;
        Ok(())
    })
}

pub(super) extern "C" fn cuCtxGetCacheConfig(config: Out<u32>) -> Status {
    enter(|call| give(config, || Ok(call.context_mut()?.cache_config)))
}

pub(super) extern "C" fn cuCtxSetCacheConfig(config: u32) -> Status {
    enter(|call| {
        check_cache_config(config)?;
        call.context_mut()?.cache_config = config;
        Ok(())
    })
}

pub(super) extern "C" fn cuCtxGetStreamPriorityRange(
    least: Out<i32>,
    greatest: Out<i32>,
) -> Status {
    enter(|call| {
        call.context()?;
        give_if_wanted(least, 0);
        give_if_wanted(greatest, GREATEST_PRIORITY);
        Ok(())
    })
}

/// It only tells an attached profiler, and there is none.
pub(super) extern "C" fn cuProfilerStart() -> Status {
    enter(|call| call.context().map(drop))
}
