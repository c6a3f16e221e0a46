//! Turns conflicts into findings, and leaves out those that are no fault of the kernel's.

use foldhash::HashSet;

use super::check::{Conflict, Evidence};
use super::happens_before::Order;
use super::in_flight::Collision;
use super::rules;
use super::stamp::{PackedKind, Stamp, StampLayout};
use crate::finding::{Fault, FindingKind, MissingWait, RaceClass, Role, Site, ThreadRelation};
use crate::ir::{Matrix, MatrixKind, OpKind};
use crate::memory::Area;
use crate::memory_model::{Direction, Proxy};
use crate::observe::event::{Access, Context};
use crate::report::{FindingId, FoldKey, ObjectPosition, Reporter, SiteId, Thread};

pub(super) struct RaceFindings {
    pub evidence: Evidence,
    /// The shared variable that the driver reserves, if the kernel uses it.
    reserved: Option<usize>,
    has_clusters: bool,
    /// Races of a plain read with a strong write, with the site of the read. Each is withdrawn if
    /// that read turns out to seed a compare-and-swap, which may come later.
    provisional_races: HashSet<(FindingId, SiteId)>,
    /// The plain reads that have raced with a strong write, and whether each could be such a seed.
    may_be_seeds: Vec<(SiteId, bool)>,
    /// The pairs of sites whose race has been reported, and need not be looked into again.
    reported: HashSet<[SiteId; 2]>,
}

/// One of the two accesses of a race.
#[derive(Clone, Copy)]
pub(super) struct Party {
    pub site: SiteId,
    pub kind: PackedKind,
    pub thread: Thread,
}

impl Party {
    fn op<'a>(self, reporter: &Reporter<'a>) -> Option<&'a OpKind> {
        Some(&reporter.sites.executable.ops[reporter.sites.pc(self.site)?].kind)
    }

    fn is_copy(self, reporter: &Reporter) -> bool {
        matches!(self.op(reporter), Some(OpKind::AsyncCopy(_)))
    }

    fn is_wmma(self, reporter: &Reporter) -> bool {
        let is_tensor = |matrix: &Matrix| matches!(matrix.kind, MatrixKind::Tensor(_));
        matches!(self.op(reporter), Some(OpKind::Matrix(matrix)) if is_tensor(matrix))
    }

    pub fn describe(self, reporter: &Reporter) -> Site {
        let kind = self.kind.unpack();
        let role = if self.is_copy(reporter) {
            Role::Copy(kind.direction)
        } else if self.op(reporter).is_some_and(OpKind::is_async_product) {
            Role::ProductRead
        } else {
            let bytes = reporter.sites.access_bytes(self.site);
            Role::Access { kind, bytes }
        };
        reporter.sites.describe(self.site, role, self.thread)
    }
}

fn relation(a: Thread, b: Thread) -> ThreadRelation {
    if a.block != b.block {
        ThreadRelation::DifferentBlocks
    } else if a.warp() != b.warp() {
        ThreadRelation::SameBlock
    } else if a != b {
        ThreadRelation::SameWarp
    } else {
        ThreadRelation::SameThread
    }
}

fn position(access: &Access, lane: usize, context: &Context) -> ObjectPosition {
    position_of(access.area, access.footprint.offset(lane), context)
}

pub(super) fn position_of(area: Area, offset: usize, context: &Context) -> ObjectPosition {
    match area {
        Area::Shared(index) => context.reporter.shared_position(index, offset as i64),
        Area::Global(id) => context.global[id].position(offset),
        Area::Local { .. } => unreachable!("local memory is not observed"),
    }
}

/// Whether two writes of one value are the copies that a compiler makes on purpose, when it gives
/// several threads the same element. They come from one instruction.
fn is_redundant_store(area: Area, later: Party, earlier: Party) -> bool {
    let is_same_warp = relation(later.thread, earlier.thread) == ThreadRelation::SameWarp;
    later.site == earlier.site && (is_same_warp || matches!(area, Area::Shared(_)))
}

impl RaceFindings {
    pub fn new(reserved_shared: Option<usize>, has_clusters: bool) -> Self {
        Self {
            evidence: Evidence::default(),
            reserved: reserved_shared,
            has_clusters,
            provisional_races: HashSet::default(),
            may_be_seeds: Vec::new(),
            reported: HashSet::default(),
        }
    }

    /// Reports the conflicts of an access of this kind, which a thread of `block` made.
    #[cold]
    pub fn report(
        &mut self,
        access: &Access,
        kind: PackedKind,
        layout: StampLayout,
        block: u32,
        context: &mut Context,
    ) {
        let site = context.reporter.sites.id(access.at);
        let mut conflicts = std::mem::take(&mut self.evidence.conflicts);
        for conflict in conflicts.drain(..) {
            let later = Party {
                site,
                kind,
                thread: Thread::new(block, access.warp, conflict.lane),
            };
            let earlier = Party {
                site: conflict.earlier.site(),
                kind: conflict.earlier.kind(),
                thread: layout.thread(conflict.earlier, block),
            };
            let threads = match relation(later.thread, earlier.thread) {
                ThreadRelation::DifferentBlocks if matches!(access.area, Area::Shared(_)) => {
                    ThreadRelation::SameCluster
                }
                threads => threads,
            };
            if self.is_harmless(access, &conflict, [later, earlier], context) {
                continue;
            }
            let possible_seed = self.possible_seed([later, earlier], context);
            if possible_seed.is_some_and(|read| self.evidence.cas_seed_reads.contains(&read)) {
                continue;
            }
            let position = position(access, conflict.lane, context);
            let key = FoldKey::new(conflict.class.kind(), site)
                .with_other_site(earlier.site)
                .provisional(possible_seed.is_some())
                .with_object(Some(position.object));
            let finding = context.reporter.report(key, &|reporter| {
                let fault = Fault::Race {
                    class: conflict.class,
                    at: reporter.objects.describe(position),
                    earlier: earlier.kind.unpack(),
                    later: kind.unpack(),
                    threads,
                    involves_copy: later.is_copy(reporter) || earlier.is_copy(reporter),
                };
                (
                    fault,
                    vec![later.describe(reporter), earlier.describe(reporter)],
                )
            });
            self.provisional_races.extend(finding.zip(possible_seed));
            self.reported.insert([site, earlier.site]);
        }
        self.evidence.conflicts = conflicts;
    }

    /// Whether the kernel's code shows that a conflict cannot change a result.
    fn is_harmless(
        &self,
        access: &Access,
        conflict: &Conflict,
        [later, earlier]: [Party; 2],
        context: &mut Context,
    ) -> bool {
        let Context { reporter, flow, .. } = context;
        // Cooperative groups rely on equal values and on lockstep there, which no user can mend.
        let variables = reporter.sites.executable.shared.len();
        let is_reserved =
            matches!(access.area, Area::Shared(store) if Some(store % variables) == self.reserved);
        if is_reserved && conflict.class.kind().is_warning() {
            return true;
        }
        if conflict.class == RaceClass::SameValue {
            // The end of a copy adds nothing to what was said of its start.
            let ends_copy = later.is_copy(reporter) && access.completion.is_none();
            // What a write hides is known only since a block's barrier, and a cluster may have its own.
            let hides_recent = conflict.earlier.hides_recent() && !self.has_clusters;
            let is_redundant = is_redundant_store(access.area, later, earlier) && !hides_recent;
            return ends_copy || is_redundant;
        }
        if conflict.order == Order::WmmaTransfer
            && (later.is_wmma(reporter) || earlier.is_wmma(reporter))
        {
            return true;
        }
        let read = if later.kind.writes() { earlier } else { later };
        let Some(pc) = reporter.sites.pc(read.site).filter(|_| !read.kind.writes()) else {
            return false;
        };
        let has_warp_met = matches!(conflict.order, Order::WarpMet | Order::WmmaTransfer);
        if has_warp_met && !earlier.kind.writes() && flow.feeds_warp_instruction(pc) {
            return true;
        }
        !self.reported.contains(&[later.site, earlier.site]) && flow.is_idle(pc, read.thread)
    }

    /// If one party is a plain read that could seed a compare-and-swap, and the other is strong, the
    /// site of the read.
    fn possible_seed(&mut self, [a, b]: [Party; 2], context: &mut Context) -> Option<SiteId> {
        let read = match (a.kind, b.kind) {
            (PackedKind::PLAIN_READ, other) if !other.is_weak() => a.site,
            (other, PackedKind::PLAIN_READ) if !other.is_weak() => b.site,
            _ => return None,
        };
        let known = self.may_be_seeds.iter().find(|(site, _)| *site == read);
        let may_be_seed = known.map(|&(_, answer)| answer).unwrap_or_else(|| {
            let pc = context.reporter.sites.pc(read);
            let answer = !pc.is_some_and(|pc| context.flow.is_stored_unchecked(pc));
            self.may_be_seeds.push((read, answer));
            answer
        });
        may_be_seed.then_some(read)
    }

    pub fn withdraw_cas_seeds(self, reporter: &mut Reporter) {
        for (finding, read) in self.provisional_races {
            if self.evidence.cas_seed_reads.contains(&read) {
                reporter.withdraw(finding);
            }
        }
    }
}

/// Reports a write, by a thread of `block`, to bytes that a copy has not finished with.
#[cold]
pub(super) fn report_collision(
    access: &Access,
    kind: PackedKind,
    block: u32,
    collision: &Collision,
    missing: MissingWait,
    context: &mut Context,
) {
    let write = Party {
        site: context
            .reporter
            .sites
            .id_of_access(access.at, access.footprint.size),
        kind,
        thread: Thread::new(block, access.warp, collision.lane),
    };
    let copy = Party {
        site: context.reporter.sites.id(collision.transfer.at),
        kind: collision.transfer.kind,
        thread: collision.starter,
    };
    // A stage that is refilled too soon is a fault even with equal test data.
    let refills_stage = matches!(access.area, Area::Shared(_)) && !copy.kind.writes();
    let is_same_value = access.unchanged.contains(collision.lane) && !refills_stage;
    if is_same_value && is_redundant_store(access.area, write, copy) {
        return;
    }
    let position = position(access, collision.lane, context);
    let class = if is_same_value {
        RaceClass::SameValue
    } else {
        RaceClass::DataRace
    };
    let key = FoldKey::new(class.kind(), write.site)
        .with_other_site(copy.site)
        .with_object(Some(position.object));
    context.reporter.report(key, &|reporter| {
        let fault = Fault::WriteUnderCopy {
            class,
            at: reporter.objects.describe(position),
            copy: copy.kind.unpack().direction,
            missing,
        };
        (
            fault,
            vec![write.describe(reporter), copy.describe(reporter)],
        )
    });
}

/// Reports an access by `us` through a proxy, which may overtake a thread's earlier one.
#[cold]
pub(super) fn report_unfenced_proxy(
    access: &Access,
    us: Thread,
    (stamp, them): (Stamp, Thread),
    proxy: Proxy,
    context: &mut Context,
) {
    let later = Party {
        site: context.reporter.sites.id(access.at),
        kind: rules::classify(access.op).0,
        thread: us,
    };
    let earlier = Party {
        site: stamp.site(),
        kind: stamp.kind(),
        thread: them,
    };
    let direction = earlier.kind.unpack().direction;
    let overwrites_shared = proxy == Proxy::AsyncShared
        && (later.kind == PackedKind::PLAIN_WRITE || direction == Direction::Read);
    let position = position(access, us.lane(), context);
    let key = FoldKey::new(
        FindingKind::of_unfenced_proxy(overwrites_shared),
        later.site,
    )
    .with_other_site(earlier.site)
    .with_object(Some(position.object));
    context.reporter.report(key, &|reporter| {
        let at = reporter.objects.describe(position);
        (
            Fault::UnfencedProxy {
                at,
                earlier: direction,
                overwrites_shared,
                proxy,
            },
            vec![later.describe(reporter), earlier.describe(reporter)],
        )
    });
}

/// Reports the use of an mbarrier by `us`, unless the last write to its bytes is an mbarrier's own.
pub(super) fn report_if_overwritten(
    access: &Access,
    us: Thread,
    (write, writer): (Stamp, Thread),
    context: &mut Context,
) {
    let write = Party {
        site: write.site(),
        kind: write.kind(),
        thread: writer,
    };
    if matches!(write.op(context.reporter), None | Some(OpKind::Mbarrier(_))) {
        return;
    }
    let site = context.reporter.sites.id(access.at);
    let position = position(access, us.lane(), context);
    let key = FoldKey::new(FindingKind::Undefined, site).with_other_site(write.site);
    context.reporter.report(key, &|reporter| {
        let sites = vec![
            reporter.sites.describe(site, Role::MbarrierUse, us),
            write.describe(reporter),
        ];
        (
            Fault::OverwrittenMbarrier(reporter.objects.describe(position)),
            sites,
        )
    });
}
