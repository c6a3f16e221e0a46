//! The memory that a launch or a host function may touch.

use gputest_sim::Region;

use super::argument::{Argument, Passed};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::gpu::buffer::Span;
use crate::gpu::module::Module;
use crate::gpu::state::GpuState;

/// Some regions, with the spans that keep them alive.
pub(super) struct Reach {
    pub regions: Vec<Region>,
    spans: Vec<Span>,
}

/// The buffers among the arguments, and those whose addresses have been taken.
pub(super) fn of_launch(gpu: &GpuState, arguments: &[(&str, Argument)]) -> Result<Reach> {
    let mut spans = Vec::new();
    let mut regions = Vec::new();
    for (index, (text, argument)) in arguments.iter().enumerate() {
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
            spans.push(span.clone());
        }
    }
    // A pointer taken earlier does not widen an argument, unless the launch can carry that
    // pointer too.
    let carries_pointers = arguments
        .iter()
        .any(|(_, argument)| argument.may_hold_pointers());
    regions.extend(gpu.allocator.pinned_regions(&|pinned| {
        carries_pointers || !spans.iter().any(|span| span.shares_allocation_with(pinned))
    }));
    Ok(Reach { regions, spans })
}

/// The same, and the live buffers of the module's earlier calls, since host code may keep a pointer. Each
/// allocation is as the latest call that was given it had it.
pub(super) fn of_host_call(module: &Module, arguments: &[(&str, Argument)]) -> Result<Reach> {
    let mut reach = of_launch(&module.gpu, arguments)?;
    let mut kept = lock(&module.given_to_host_code);
    let mut earlier = Vec::new();
    kept.retain(|(span, region)| {
        let is_given_again = |span: &Span| {
            reach
                .spans
                .iter()
                .any(|new| new.shares_allocation_with(span))
        };
        let span = span.upgrade().filter(|span| !is_given_again(span));
        span.map(|span| earlier.push((span, region.clone())))
            .is_some()
    });
    kept.extend(
        reach
            .spans
            .iter()
            .zip(&reach.regions)
            .map(|(span, region)| {
                let name = format!("{} of an earlier call", region.name);
                (
                    span.downgrade(),
                    Region {
                        name,
                        ..region.clone()
                    },
                )
            }),
    );
    for (span, region) in earlier {
        reach.spans.push(span);
        reach.regions.push(region);
    }
    Ok(reach)
}
