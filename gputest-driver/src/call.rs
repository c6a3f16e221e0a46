//! One call from host code: the way in, putting work on a stream, and waiting for it.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gputest_sim::Direction;

use crate::caller::{self, Caller, without_panic};
use crate::execution::{Execution, Operation, Rows, Work, action_of, refuse};
use crate::finding::HostSite;
use crate::handle::Handle;
use crate::host_call::HostCall;
use crate::order::Clock;
use crate::runtime_call::RUNTIME_CALL;
use crate::state::{self, Driver, IS_IN_HOST_FUNCTION, PROGRESS};
use crate::status::{
    INVALID_VALUE, NOT_INITIALIZED, NOT_PERMITTED, Result, SUCCESS, Status, UNKNOWN,
};

/// A pointer through which a function gives a result.
pub(crate) type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Gives a result through a pointer that must not be null. `make` runs only if it is not.
pub(crate) fn give<T>(out: Out<T>, make: impl FnOnce() -> Result<T>) -> Result<()> {
    out.ok_or(INVALID_VALUE)?.write(make()?);
    Ok(())
}

/// Gives a result through a pointer that may be null.
pub(crate) fn give_if_wanted<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// The result that a function gives through a pointer.
pub(crate) fn ask<T: Default>(function: impl FnOnce(Out<T>) -> Status) -> Result<T> {
    let mut value = MaybeUninit::new(T::default());
    Result::from(function(Some(&mut value)))?;
    // SAFETY: it had a value, and a function only ever gives it another.
    Ok(unsafe { value.assume_init() })
}

/// Enters the driver for a part of a function of the runtime.
pub(crate) fn with_driver<T>(body: impl FnOnce(&mut Call) -> Result<T>) -> Result<T> {
    without_panic(|| body(&mut Call::new("")), caller::current).unwrap_or(Err(UNKNOWN))
}

/// The body of a driver function that needs `cuInit`.
pub(crate) fn enter<F: FnOnce(&mut Call) -> Result<()>>(body: F) -> Status {
    let mut body = Some(body);
    run(
        std::any::type_name::<F>(),
        UNKNOWN,
        &mut |call| match body.take() {
            Some(body) if call.is_initialised => body(call),
            _ => Err(NOT_INITIALIZED),
        },
    )
}

/// The body of any other function. If it panics, the function returns `on_panic`.
pub(crate) fn enter_anyway<F: FnOnce(&mut Call) -> Result<()>>(
    on_panic: Status,
    body: F,
) -> Status {
    let mut body = Some(body);
    run(std::any::type_name::<F>(), on_panic, &mut |call| {
        body.take().ok_or(on_panic)?(call)
    })
}

/// `path` is the type name of a closure, which holds the name of the function that it is written in.
fn run(
    path: &'static str,
    on_panic: Status,
    body: &mut dyn FnMut(&mut Call) -> Result<()>,
) -> Status {
    match without_panic(|| body(&mut Call::new(path)), caller::current) {
        Some(Ok(())) => SUCCESS,
        Some(Err(status)) => status,
        None => on_panic,
    }
}

/// Lets the work that waits for host functions run, so that its faults are found. That is the work of
/// one test, or else of all. It gives false if some has still not run after `patience`.
#[must_use]
pub fn let_pending_work_run(test: Option<&str>, patience: Duration) -> bool {
    if !state::has_had_pending_work() {
        return true;
    }
    let deadline = Instant::now() + patience;
    let mut call = Call::new("gputest");
    while call.queue.has_device_work_of(test) {
        match deadline.checked_duration_since(Instant::now()) {
            Some(left) => call.pause(left),
            None => return false,
        }
    }
    true
}

/// The driver, locked for one call.
pub(crate) struct Call {
    /// It is `None` only during a wait.
    driver: Option<MutexGuard<'static, Driver>>,
    path: &'static str,
    origin: Option<Arc<HostCall>>,
}

impl Deref for Call {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.driver.as_deref().expect("the driver is locked")
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut Driver {
        self.driver.as_deref_mut().expect("the driver is locked")
    }
}

impl Call {
    pub fn new(path: &'static str) -> Self {
        Self {
            driver: Some(state::lock()),
            path: RUNTIME_CALL.get().map_or(path, |outer| outer.name),
            origin: None,
        }
    }

    /// Where the host code made this call.
    pub fn origin(&mut self) -> Arc<HostCall> {
        self.origin
            .get_or_insert_with(|| HostCall::capture(self.path, None))
            .clone()
    }

    /// Makes this call a launch of a kernel.
    pub fn set_kernel(&mut self, symbol: Arc<str>) {
        self.origin = Some(HostCall::capture(self.path, Some(symbol)));
    }

    pub fn site(&mut self, action: &'static str, stream: Option<Handle>) -> HostSite {
        HostSite {
            action,
            call: self.origin(),
            stream: stream.map(|stream| self.streams[stream].name),
        }
    }

    /// The test that answers for work on a stream.
    pub fn caller_on(&self, stream: Handle) -> Arc<dyn Caller> {
        caller::on_the_stream_of(self.streams[stream].creator.as_ref())
    }

    /// Checks, before work is put on a stream, that some rows lie in a live allocation. Those of a
    /// graph need not until it runs.
    pub fn check(&mut self, stream: Handle, direction: Direction, rows: Rows) -> Result<()> {
        if self.capture_of(stream).is_some() {
            return if rows.start == 0 {
                Err(INVALID_VALUE)
            } else {
                Ok(())
            };
        }
        let site = self.site(action_of(direction), Some(stream));
        let checked = self.memory.check(rows.start, rows.extent(), &site);
        refuse(checked, &*self.caller_on(stream)).map(drop)
    }

    /// Puts work on a stream, or in the graph that the stream is capturing.
    pub fn submit(&mut self, stream: Handle, work: Work) -> Result<()> {
        if self.capture_of(stream).is_some() {
            let origin = self.origin();
            return self.capture(stream, origin, work);
        }
        let operation = self.next_operation(stream)?;
        self.start(operation, &work)
    }

    /// Puts a library's work on the stream that host code means by a handle. A library needs no
    /// current context.
    pub fn submit_for_library(&mut self, stream: Handle, work: Work) -> Result<()> {
        self.start_as_the_runtime_does();
        let stream = self.stream(stream)?;
        self.submit(stream, work)
    }

    /// Gives this call the next place on a stream.
    pub fn next_operation(&mut self, handle: Handle) -> Result<Operation> {
        self.take_turn(handle)?;
        let call = self.origin();
        let caller = self.caller_on(handle);
        let driver = &mut **self;
        let stream = &mut driver.streams[handle];
        let epoch = driver.timelines.advance(stream.timeline);
        stream.clock.add(epoch);
        let operation = Operation {
            call,
            caller,
            stream: Some(stream.name),
            epoch: Some(epoch),
            clock: stream.clock.clone(),
        };
        driver.end_turn(handle);
        Ok(operation)
    }

    /// Does work on no stream, which follows only what the host has waited for.
    pub fn execute_on_host(
        &mut self,
        work: impl FnOnce(&mut Execution) -> Result<()>,
    ) -> Result<()> {
        let operation = Operation {
            call: self.origin(),
            caller: caller::current(),
            stream: None,
            epoch: None,
            clock: Clock::default(),
        };
        self.execute(&operation, None, work)
    }

    /// Unlocks the driver until something has changed, or for at most `limit`.
    pub fn pause(&mut self, limit: Duration) {
        self.driver = self.driver.take().map(|driver| {
            let woken = PROGRESS.wait_timeout(driver, limit);
            woken.unwrap_or_else(PoisonError::into_inner).0
        });
    }

    /// Waits until some work has run. The host code learns nothing by this, so it orders nothing.
    pub fn let_finish(&mut self, clock: &Clock) -> Result<()> {
        while self.queue.holds_up(clock) {
            if IS_IN_HOST_FUNCTION.get() {
                return Err(NOT_PERMITTED);
            }
            self.pause(Duration::MAX);
        }
        Ok(())
    }

    /// Waits for some work, which then comes before all that the host starts.
    pub fn wait(&mut self, clock: &Clock) -> Result<()> {
        self.let_finish(clock)?;
        self.host.join(clock);
        self.queue.take_failure(clock)
    }

    pub fn wait_for_stream(&mut self, stream: Handle) -> Result<()> {
        self.refuse_if_capturing(stream)?;
        let clock = self.take_turn(stream)?.clone();
        self.wait(&clock)
    }

    pub fn wait_for_context(&mut self, context: Handle) -> Result<()> {
        let clock = self.work_of(context);
        self.wait(&clock)
    }
}
