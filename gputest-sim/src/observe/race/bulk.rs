//! The way of a bulk access through the race detector, a piece at a time.

use super::cluster::ClusterHistory;
use super::detector::RaceDetector;
use super::findings::report_unfenced_proxy;
use super::in_flight::Runs;
use super::proxy::needs_proxy_fence;
use super::rules;
use super::stamp::Stamp;
use crate::memory_model::Proxy;
use crate::observe::event::{Access, BulkAccess, Completion, Context, EarlyRead};
use crate::report::Thread;

/// The last earlier access that was looked into, and whether it was ordered. The next cell usually has
/// the same.
type LastStamp = (Stamp, bool);

impl RaceDetector {
    /// As [`Self::access`], and gives each early read with the index of its piece.
    #[inline(never)]
    pub fn bulk_access(
        &mut self,
        cluster: &mut ClusterHistory,
        bulk: &BulkAccess,
        context: &mut Context,
    ) -> Vec<(usize, EarlyRead)> {
        let (kind, _) = rules::classify(bulk.op);
        let first = bulk.of(bulk.pieces[0]);
        cluster.check_presence(&first, context);
        let runs = Runs::of(bulk.pieces);
        let order = &cluster.blocks[bulk.rank].order;
        let us = Thread::new(order.block(), bulk.warp, bulk.lane);
        let collides = self
            .transfers(cluster, bulk.area)
            .collide_with(order, us, bulk.area, &runs, kind);
        // Another warp's wait may end a `wgmma`, so its reads must leave no stamps of this warp.
        let is_product = matches!(bulk.completion, Some(Completion::Products(_)));
        let mut last = (Stamp::NONE, true);
        let mut early_reads = Vec::new();
        for (index, &piece) in bulk.pieces.iter().enumerate() {
            let access = bulk.of(piece);
            if collides {
                let reads = self.check_in_flight(cluster, &access, context);
                early_reads.extend(reads.into_iter().map(|read| (index, read)));
            }
            let is_ordered = bulk
                .proxy
                .is_some_and(|proxy| self.check_proxy(cluster, &access, proxy, &mut last, context));
            if !(is_product && is_ordered) {
                self.check(cluster, &access, context);
            }
            let order = &mut cluster.blocks[bulk.rank].order;
            rules::acquire_and_release(order, &mut cluster.releases, &mut self.releases, &access);
        }
        if let Some(completion) = bulk.completion {
            self.start_transfer(cluster, &first, completion, Some(runs), context);
        }
        early_reads
    }

    /// Reports the accesses under one piece that are ordered before it, but by no proxy fence. Gives
    /// whether all are ordered. The others are races.
    fn check_proxy(
        &mut self,
        cluster: &mut ClusterHistory,
        access: &Access,
        proxy: Proxy,
        last: &mut LastStamp,
        context: &mut Context,
    ) -> bool {
        let (kind, _) = rules::classify(access.op);
        let order = &mut cluster.blocks[access.rank].order;
        let Some(target) = self
            .shadows
            .target(&mut cluster.shared, order, access, kind, context)
        else {
            return true;
        };
        let fences = match proxy {
            Proxy::AsyncShared => &cluster.proxy_fences,
            Proxy::AsyncGlobal | Proxy::TensorMap => &self.proxy_fences,
        };
        let layout = target.epochs.layout;
        let minds_reads = kind.writes() && proxy == Proxy::AsyncShared;
        let mut are_ordered = true;
        target.shadow.for_each_cell(access.footprint, |cell, lane| {
            let stamps = cell.stamps();
            for earlier in [stamps.write, stamps.latest, stamps.older] {
                if !(earlier.kind().writes() || minds_reads && !earlier.is_none()) {
                    continue;
                }
                if earlier != last.0 {
                    let us = Thread::new(order.block(), access.warp, lane);
                    let them = layout.thread(earlier, us.block);
                    let time = layout.time(earlier);
                    *last = (earlier, order.is_after(us, them, time));
                    if last.1
                        && needs_proxy_fence(earlier, context)
                        && !fences.lie_between(order, (them, time), us, proxy)
                    {
                        report_unfenced_proxy(access, us, (earlier, them), proxy, context);
                    }
                }
                are_ordered &= last.1;
            }
        });
        are_ordered
    }
}
