//! gputest's own use of the driver's device, for a `Gpu` that shares its buffers with host code.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputest_sim::{Device, Direction, Launch, ModuleId, Outcome, Reach};

use crate::call::Call;
use crate::execution::{Execution, Operation, Rows};
use crate::finding::{ALLOCATED, HostSite};
use crate::handle::Handle;
use crate::host_call::HostCall;
use crate::memory::{Allocation, Kind};
use crate::state::PROGRESS;
use crate::status::{Result, SUCCESS};

/// Buffers, modules and launches on the driver's device, in the order of one stream.
///
/// A write waits for nothing on other streams, and what they start later comes after it. A read and
/// a launch synchronise the stream, as they do on a GPU.
#[derive(Clone, Copy)]
pub struct Tenant {
    stream: Handle,
}

impl Tenant {
    /// `stream` is a `CUstream` that this driver gave.
    #[must_use]
    pub fn on(stream: usize) -> Self {
        Self {
            stream: Handle(stream as u64),
        }
    }

    /// Moves a simulator's memory and modules to the driver's device, and gives the modules' new
    /// numbers.
    ///
    /// Each test's simulator starts among the same few low addresses. If another tenant holds one of
    /// this simulator's, the call waits for that to be freed, and gives `None` after `patience`.
    pub fn move_in(device: &mut Device, patience: Duration) -> Option<Vec<ModuleId>> {
        let mut call = Call::new("gputest");
        let deadline = Instant::now() + patience;
        while !call.memory.device.can_absorb(device) {
            call.pause(deadline.checked_duration_since(Instant::now())?);
        }
        let buffers = device.buffers();
        let modules = call.memory.device.absorb(device);
        for (address, len) in buffers {
            let made = HostSite {
                action: ALLOCATED,
                call: Arc::new(HostCall {
                    path: "gputest",
                    kernel: None,
                    stack: None,
                    launcher: None,
                }),
                stream: None,
            };
            lend(
                &mut call,
                Allocation::new(address, len, Kind::Buffer, Handle::NULL, made),
            );
        }
        Some(modules)
    }

    /// Uses the device in a way that touches no bytes which other work may.
    pub fn with_device<R>(self, use_it: impl FnOnce(&mut Device) -> R) -> R {
        let result = use_it(&mut Call::new("gputest").memory.device);
        PROGRESS.notify_all();
        result
    }

    /// Allocates a buffer, and gives its address.
    pub fn allocate(self, len: usize) -> Result<u64, gputest_sim::Error> {
        let mut call = Call::new("gputest");
        let address = call.memory.device.allocate(len)?;
        let made = call.site(ALLOCATED, None);
        lend(
            &mut call,
            Allocation::new(address, len, Kind::Buffer, Handle::NULL, made),
        );
        Ok(address)
    }

    /// Frees a buffer. If another stream may still be using it, that is a finding.
    pub fn free(self, address: u64) {
        let _ = self.in_order(&mut Call::new("gputest"), |execution| {
            execution.free(address)
        });
        PROGRESS.notify_all();
    }

    /// Reads or writes some bytes of a buffer, a variable or an allocation of the host code.
    pub fn access<R>(
        self,
        direction: Direction,
        address: u64,
        len: usize,
        use_them: impl FnOnce(&mut Device) -> R,
    ) -> Result<R> {
        let mut call = Call::new("gputest");
        let result = self.in_order(&mut call, |execution| {
            // The driver does not follow the variables of gputest's own modules.
            if len > 0 && execution.memory.nearest(address).is_some() {
                execution.access(direction, Rows::one(address, len))?;
            }
            Ok(use_them(&mut execution.memory.device))
        })?;
        if direction == Direction::Read {
            self.wait_in(&mut call)?;
        }
        Ok(result)
    }

    /// Runs a kernel to its end.
    pub fn launch(self, launch: &Launch) -> Result<Result<Outcome, gputest_sim::Error>> {
        let mut call = Call::new("launch!");
        call.set_kernel(launch.kernel.into());
        let outcome = self.in_order(&mut call, |execution| {
            let ran = execution
                .memory
                .device
                .launch_traced(launch, Reach::Regions);
            Ok(ran.map(|(outcome, touched)| {
                execution.access_all(touched);
                outcome
            }))
        })?;
        self.wait_in(&mut call)?;
        Ok(outcome)
    }

    /// Synchronises the stream.
    pub fn wait(self) -> Result<()> {
        self.wait_in(&mut Call::new("gputest"))
    }

    fn wait_in(self, call: &mut Call) -> Result<()> {
        let stream = call.stream(self.stream)?;
        call.wait_for_stream(stream)
    }

    /// Does `work` once the stream has come to it.
    fn in_order<R>(
        self,
        call: &mut Call,
        work: impl FnOnce(&mut Execution) -> Result<R>,
    ) -> Result<R> {
        let stream = call.stream(self.stream)?;
        call.refuse_if_capturing(stream)?;
        let operation = Operation {
            epoch: None,
            ..call.next_operation(stream)?
        };
        call.let_finish(&operation.clock)?;
        let mut result = Err(SUCCESS);
        call.execute(&operation, None, |execution| {
            result = work(execution);
            Ok(())
        })?;
        result
    }
}

fn lend(call: &mut Call, buffer: Allocation) {
    call.memory.device.lend(buffer.start, buffer.label());
    call.memory.register(buffer);
}
