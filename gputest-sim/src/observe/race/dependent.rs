//! A programmatic dependent launch may run beside the launch before it, its *prerequisite*.
//!
//! Here the prerequisite has ended, and has left a record of the bytes that it touched. An access to
//! those races with it, unless the thread has run `griddepcontrol.wait`, or is ordered after one that
//! has.

use super::clock::ClockKey;
use super::cluster::ClusterHistory;
use super::findings::{Party, position_of};
use super::rules;
use super::stamp::Time;
use crate::finding::{Fault, FindingKind};
use crate::launch::Prerequisite;
use crate::memory_model::Direction;
use crate::observe::event::{Access, Context};
use crate::report::{FoldKey, Thread};

/// Checks an access to global memory.
#[inline(never)]
pub(crate) fn check_dependent(
    prerequisite: &Prerequisite,
    cluster: &ClusterHistory,
    access: &Access,
    context: &mut Context,
) {
    let order = &cluster.blocks[access.rank].order;
    let (kind, _) = rules::classify(access.op);
    let conflicting = prerequisite.touched.iter().rev().filter(|touched| {
        (kind.writes() || touched.direction == Direction::Write)
            && (kind.is_weak() || !touched.is_strong)
    });
    for lane in access.footprint.lanes {
        let thread = Thread::new(order.block(), access.warp, lane);
        if order.knows(Some(thread), ClockKey::prerequisite(), Time::START) {
            continue;
        }
        let start = access.area_address + access.footprint.offset(lane) as u64;
        let bytes = start..start + access.footprint.size as u64;
        let found = conflicting.clone().find_map(|touched| {
            Some((touched.direction, touched.bytes.first_among(bytes.clone())?))
        });
        let Some((earlier, address)) = found else {
            continue;
        };
        let site = context
            .reporter
            .sites
            .id_of_access(access.at, access.footprint.size);
        let position = position_of(
            access.area,
            (address - access.area_address) as usize,
            context,
        );
        let key =
            FoldKey::new(FindingKind::DependentLaunch, site).with_object(Some(position.object));
        context.reporter.report(key, &|reporter| {
            let fault = Fault::BeforePrerequisite {
                at: reporter.objects.describe(position),
                later: kind.unpack().direction,
                earlier,
                kernel: prerequisite.kernel.clone(),
            };
            (fault, vec![Party { site, kind, thread }.describe(reporter)])
        });
    }
}
