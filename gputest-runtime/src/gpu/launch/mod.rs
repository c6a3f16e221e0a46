//! What `launch!` does: find the kernel, check the call, run it, and judge what the device found.

mod argument;
mod fields;
mod shape;
mod signature;

use gputest_sim::{Finding, Region};

use self::argument::{Argument, Passed};
use crate::backend::CheckedLaunch;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::progress;
use crate::base::test_state::HandOver;
use crate::gpu::module::symbol::names_of;
use crate::gpu::module::{Entry, LocalLayout, Module};
use crate::gpu::{assembly, finding};

/// What `launch!` expands to.
#[doc(hidden)]
pub mod launch_support {
    pub use super::LaunchCall;
    pub use super::argument::{HostArgument, KernelArgument};
    pub use super::shape::{Count, Dimensions};

    /// The name of a template's instance: `name<arguments>`.
    #[must_use]
    pub fn instance(name: &str, arguments: &[&dyn std::fmt::Display]) -> String {
        format!(
            "{name}<{}>",
            arguments
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        )
    }
}

/// A launch as the user wrote it.
#[allow(missing_docs)]
pub struct LaunchCall<'a> {
    pub module: &'a Module,
    pub kernel: &'a str,
    pub cooperative: bool,
    pub dependent: bool,
    pub grid: [i128; 3],
    pub block: [i128; 3],
    pub shared_bytes: i128,
    pub cluster: Option<[i128; 3]>,
    /// Each argument comes with its source text.
    pub arguments: &'a [(&'a str, Argument)],
}

impl LaunchCall<'_> {
    /// Launches and waits.
    #[track_caller]
    pub fn run(&self) {
        self.try_run().or_raise();
    }

    /// [`run`](Self::run), returning the error.
    pub fn try_run(&self) -> Result<(), Error> {
        self.launch_and_judge().logged_in(&self.module.gpu.test)
    }

    fn launch_and_judge(&self) -> Result<()> {
        let entries = self.module.lookup(self.kernel)?;
        let failed = |error| finding::launch_error(self.kernel, &error);
        let entry = self.overload(&entries).map_err(failed)?;
        let findings = self.launch(entry).map_err(failed)?;
        finding::judge(&findings, self.kernel, &entry.unit.ptx, &self.module.gpu)
    }

    fn overload<'e>(&self, entries: &'e [Entry]) -> Result<&'e Entry> {
        let misfit = |entry| signature::misfit(self.module, self.kernel, entry, self.arguments);
        let fitting = |entries: Vec<&'e Entry>| -> Vec<_> {
            entries
                .into_iter()
                .filter(|entry| misfit(entry).is_none())
                .collect()
        };
        // Asking for default arguments takes a compile, so it waits until nothing else fits.
        let takes_all = |entry: &&Entry| entry.kernel.params.len() == self.arguments.len();
        let (exact, others) = entries.iter().partition(takes_all);
        let fitting = Some(fitting(exact))
            .filter(|exact| !exact.is_empty())
            .unwrap_or_else(|| fitting(others));
        let message = match fitting[..] {
            [entry] => return Ok(entry),
            [] => entries
                .iter()
                .filter_map(misfit)
                .collect::<Vec<_>>()
                .join("\nor, in another overload, "),
            _ => {
                let symbols = fitting
                    .iter()
                    .map(|entry| format!("`{{\"{}\"}}`", entry.kernel.name));
                format!(
                    "several overloads fit, so name one by its symbol: {}",
                    symbols.collect::<Vec<_>>().join(", ")
                )
            }
        };
        Err(Error::new(ErrorKind::Argument, message))
    }

    /// Runs the kernel, and gives the findings that the test does not allow.
    fn launch(&self, entry: &Entry) -> Result<Vec<Finding>> {
        let gpu = &self.module.gpu;
        let kernel = &entry.kernel;
        let module = entry.unit.id;
        let refused = |message| Error::new(ErrorKind::LaunchConfig, message);
        let grid = shape::grid(self.grid).map_err(refused)?;
        let block = shape::block(self.block, kernel).map_err(refused)?;
        let device = gpu.backend.info();
        let cluster = shape::cluster(self.cluster, grid, kernel, device).map_err(refused)?;
        if self.dependent {
            shape::require_sm_90("a dependent launch", device).map_err(refused)?;
        }
        let fixed = gpu.backend.static_shared_bytes(module, &kernel.name)?;
        let local_sizes = self.local_sizes();
        let locals = LocalLayout::new(&local_sizes, device.is_simulator);
        let shared_bytes = self.shared_bytes.saturating_add(locals.bytes);
        let shared_bytes = shape::shared_bytes(shared_bytes, fixed, device).map_err(refused)?;
        if device.is_simulator {
            let unit = &entry.unit;
            let assemble =
                || assembly::registers(&unit.ptx, &unit.program, &kernel.name, device.arch);
            if let Some(registers) = entry.registers.get_or_init(assemble).clone()? {
                shape::registers(registers, block, device).map_err(refused)?;
            }
        }

        let (module, shared_bytes) = if device.is_simulator && !local_sizes.is_empty() {
            (self.module.with_local_arrays(entry, &local_sizes)?.id, 0)
        } else {
            (module, shared_bytes)
        };
        let params = self.params(entry, &locals);
        let regions = self.regions()?;
        let _progress = progress::show(|| format!("{}: running {}", gpu.test.name, self.kernel));
        let options = &gpu.test.caller().options;
        options.policy.note_launch(device.is_simulator);
        let kernel_names = if options.policy.names_a_kernel() {
            names_of(&kernel.name, self.kernel)
        } else {
            Vec::new()
        };
        let launch = CheckedLaunch {
            module,
            kernel,
            grid,
            block,
            shared_bytes,
            cluster,
            cooperative: self.cooperative,
            dependent: self.dependent,
            params: &params,
            regions: &regions,
            seed: gpu.schedules.next_seed(),
            options,
            kernel_names: &kernel_names,
        };
        let mut findings = gpu.backend.launch(&launch)?;
        findings.retain(|finding| !launch.is_allowed(finding));
        Ok(findings)
    }

    /// The bytes of each `LocalMemory` argument.
    fn local_sizes(&self) -> Vec<usize> {
        let size = |(_, argument): &(_, Argument)| match argument.passed {
            Passed::Local(bytes) => Some(bytes),
            _ => None,
        };
        self.arguments.iter().filter_map(size).collect()
    }

    /// The bytes of the arguments, and after them those of the defaults.
    fn params(&self, entry: &Entry, locals: &LocalLayout) -> Vec<u8> {
        let mut offsets = locals.offsets.iter().map(bytemuck::bytes_of);
        let given = self.arguments.len();
        let defaults = (given < entry.kernel.params.len())
            .then(|| self.module.default_arguments(self.kernel, entry, given))
            .flatten()
            .unwrap_or_default();
        let mut params = Vec::new();
        let places = entry.kernel.params.iter().zip(entry.kernel.param_offsets());
        for (index, (param, offset)) in places.enumerate() {
            params.resize(offset, 0);
            params.extend(match self.arguments.get(index) {
                Some((
                    _,
                    Argument {
                        passed: Passed::Local(_),
                        ..
                    },
                )) => offsets.next().unwrap_or_default(),
                Some((_, argument)) => &argument.bytes,
                None => &defaults[offset..][..param.size],
            });
        }
        params
    }

    /// The memory that the kernel may touch.
    fn regions(&self) -> Result<Vec<Region>> {
        let gpu = &self.module.gpu;
        let mut spans = Vec::new();
        let mut regions = Vec::new();
        for (index, (text, argument)) in self.arguments.iter().enumerate() {
            if let Passed::Buffer {
                span,
                access,
                element_size,
            } = &argument.passed
            {
                let name = format!("argument {} (`{text}`)", index + 1);
                if !span.belongs_to(&*gpu.backend) {
                    return Err(Error::new(
                        ErrorKind::Argument,
                        format!("{name} is from another `Gpu` than the module"),
                    ));
                }
                regions.push(span.region(*access, name, *element_size));
                spans.push(span);
            }
        }
        // A pointer taken earlier does not widen an argument, unless the launch can carry that
        // pointer too.
        let carries_pointers = self
            .arguments
            .iter()
            .any(|(_, argument)| argument.may_hold_pointers());
        regions.extend(gpu.allocator.pinned_regions(&|pinned| {
            carries_pointers || !spans.iter().any(|span| span.shares_allocation_with(pinned))
        }));

        Ok(regions)
    }
}
