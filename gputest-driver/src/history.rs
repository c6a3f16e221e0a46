//! The accesses to one allocation that a later operation may race with.

use std::ops::Range;

use gputest_sim::{Direction, Touched};

use crate::finding::HostSite;
use crate::order::{Epoch, HostClock};

/// A new access replaces those that it covers among this many of its timeline's latest. So a loop
/// that never synchronises keeps the history short.
const REPLACEABLE: usize = 4;

pub(crate) struct Access {
    pub epoch: Epoch,
    pub touched: Touched,
    pub site: HostSite,
}

/// A list for each timeline, oldest first. None is empty.
#[derive(Default)]
pub(crate) struct History(Vec<Vec<Access>>);

fn may_conflict(a: &Touched, b: &Touched) -> bool {
    let writes = a.direction == Direction::Write || b.direction == Direction::Write;
    writes && !(a.is_strong && b.is_strong)
}

impl History {
    /// An access that conflicts with `touched` and is not ordered before it, with the first bytes
    /// that the two share.
    pub fn find_race(
        &self,
        touched: &Touched,
        is_before: &dyn Fn(Epoch) -> bool,
    ) -> Option<(&Access, Range<u64>)> {
        for accesses in &self.0 {
            for access in accesses.iter().rev() {
                if is_before(access.epoch) {
                    break;
                }
                if may_conflict(&access.touched, touched)
                    && let Some(bytes) = access.touched.bytes.first_shared(&touched.bytes)
                {
                    return Some((access, bytes));
                }
            }
        }
        None
    }

    pub fn record(&mut self, new: Access) {
        let mut lists = self.0.iter_mut();
        let Some(accesses) = lists.find(|list| list[0].epoch.timeline == new.epoch.timeline) else {
            return self.0.push(vec![new]);
        };
        for index in (accesses.len().saturating_sub(REPLACEABLE)..accesses.len()).rev() {
            let old = &accesses[index].touched;
            let is_alike =
                old.direction == new.touched.direction && old.is_strong == new.touched.is_strong;
            if is_alike && new.touched.bytes.covers(&old.bytes) {
                accesses.remove(index);
            }
        }
        accesses.push(new);
    }

    /// Forgets what the host has waited for.
    pub fn shorten(&mut self, host: &HostClock) {
        self.0.retain_mut(|accesses| {
            if host.covers(accesses[0].epoch) {
                accesses.drain(..accesses.partition_point(|access| host.covers(access.epoch)));
            }
            !accesses.is_empty()
        });
    }
}
