//! Sparse vector clocks.
//!
//! A grid may have billions of threads, so a clock holds only the entries that are not zero. It is
//! a persistent binary radix tree (a Patricia tree), and a join is Okasaki and Gill's merge of two
//! of them. Clocks that descend from each other share most of their nodes, so that a join costs
//! only what differs, and handing a clock down a chain of N blocks costs N log N.

use std::rc::Rc;

use super::stamp::Time;
use crate::limits::{self, WARPGROUP_WARPS};
use crate::report::Thread;

/// Whose accesses an entry of a clock is about: one thread's, one warp's or one block's, or those of
/// some asynchronous work. Two kinds of entry only say whether something has happened.
#[derive(Clone, Copy)]
pub(super) struct ClockKey(u64);

/// What the index in a key counts.
enum Owner {
    Thread,
    Warp,
    Block,
    ThreadCopies,
    MbarrierSignals,
    MulticastReads,
    ClusterArrivals,
    Products,
    Start,
    Prerequisite,
}

impl ClockKey {
    fn new(block: u32, owner: Owner, index: u32) -> Self {
        let group = u64::from(block) << u8::BITS | owner as u64;
        Self(group << u32::BITS | u64::from(index))
    }

    pub fn thread(thread: Thread) -> Self {
        Self::new(thread.block, Owner::Thread, thread.in_block)
    }

    pub fn warp(block: u32, warp: usize) -> Self {
        Self::new(block, Owner::Warp, warp as u32)
    }

    pub fn block(block: u32) -> Self {
        Self::new(block, Owner::Block, 0)
    }

    /// The copies that a thread starts with `cp.async`.
    pub fn copies_of(thread: Thread) -> Self {
        Self::new(thread.block, Owner::ThreadCopies, thread.in_block)
    }

    /// A block's bulk copies that report to the mbarrier at a shared address, and its other signals
    /// to that mbarrier if it is remote.
    pub fn signals_to(block: u32, mbarrier: u32) -> Self {
        Self::new(block, Owner::MbarrierSignals, mbarrier)
    }

    /// The reads of a block's multicasts that report to an mbarrier, whichever block's copy that is.
    pub fn multicast_reads(block: u32, mbarrier: u32) -> Self {
        let rank_bits = limits::CLUSTER_BLOCKS.ilog2();
        Self::new(block, Owner::MulticastReads, mbarrier << rank_bits)
    }

    /// What a warp did before it arrived at the cluster's barrier, whether or not it released that.
    pub fn cluster_arrivals(block: u32, warp: usize) -> Self {
        Self::new(block, Owner::ClusterArrivals, warp as u32)
    }

    /// The `wgmma` of a warp's warpgroup. Its time is a count of their groups.
    pub fn products_of(block: u32, warp: usize) -> Self {
        Self::new(block, Owner::Products, (warp / WARPGROUP_WARPS) as u32)
    }

    /// Whether a block has started.
    pub fn start_of(block: u32) -> Self {
        Self::new(block, Owner::Start, 0)
    }

    /// Whether the launch before a dependent one has ended.
    pub fn prerequisite() -> Self {
        Self::new(0, Owner::Prerequisite, 0)
    }
}

/// For each key, the time before which its accesses are known. A missing key has the time zero.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Rc<Node>>);

type Children = [Rc<Node>; 2];

enum Node {
    Leaf {
        key: u64,
        time: Time,
    },
    /// The keys below agree with `prefix` above `bit`, which chooses the child.
    Branch {
        prefix: u64,
        bit: u64,
        children: Children,
    },
}

impl Node {
    /// A leaf counts as branching on no bit.
    fn prefix_and_bit(&self) -> (u64, u64) {
        match *self {
            Self::Leaf { key, .. } => (key, 0),
            Self::Branch { prefix, bit, .. } => (prefix, bit),
        }
    }
}

fn are_same(a: &Children, b: &Children) -> bool {
    Rc::ptr_eq(&a[0], &b[0]) && Rc::ptr_eq(&a[1], &b[1])
}

/// Gives one of the arguments, and not a copy, wherever it already is the result.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let (prefix, a_bit) = a.prefix_and_bit();
    let (b_prefix, b_bit) = b.prefix_and_bit();
    if a_bit < b_bit {
        return join(b, a);
    }
    let branch = |bit, children| {
        Rc::new(Node::Branch {
            prefix,
            bit,
            children,
        })
    };

    // If the prefixes differ above both trees, the trees have no key in common.
    let highest_difference = (prefix ^ b_prefix)
        .checked_ilog2()
        .map_or(0, |position| 1 << position);
    if highest_difference > a_bit {
        let in_order = if prefix & highest_difference == 0 {
            [a, b]
        } else {
            [b, a]
        };
        return branch(highest_difference, in_order.map(Rc::clone));
    }
    let ours = match (&**a, &**b) {
        (Node::Leaf { time: ours, .. }, Node::Leaf { time: theirs, .. }) if ours < theirs => {
            return b.clone();
        }
        (Node::Leaf { .. }, _) => return a.clone(),
        (Node::Branch { children, .. }, _) => children,
    };
    let children = match &**b {
        Node::Branch {
            children: theirs, ..
        } if a_bit == b_bit => {
            let children = [join(&ours[0], &theirs[0]), join(&ours[1], &theirs[1])];
            if are_same(&children, theirs) && !are_same(&children, ours) {
                return b.clone();
            }
            children
        }
        // Otherwise all of `b` lies under one child of `a`.
        _ if b_prefix & a_bit == 0 => [join(&ours[0], b), ours[1].clone()],
        _ => [ours[0].clone(), join(&ours[1], b)],
    };
    if are_same(&children, ours) {
        a.clone()
    } else {
        branch(a_bit, children)
    }
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two share one tree. Equal clocks need not.
    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    pub fn time(&self, ClockKey(wanted): ClockKey) -> Time {
        let Some(mut node) = self.0.as_deref() else {
            return Time::START;
        };
        loop {
            match node {
                Node::Leaf { key, time } => {
                    return if *key == wanted { *time } else { Time::START };
                }
                Node::Branch { bit, children, .. } => {
                    node = &children[usize::from(wanted & bit != 0)]
                }
            }
        }
    }

    /// Whether it holds what a thread did at `time`.
    pub fn covers(&self, thread: Thread, time: Time) -> bool {
        let keys = [
            ClockKey::block(thread.block),
            ClockKey::warp(thread.block, thread.warp()),
            ClockKey::thread(thread),
        ];
        keys.into_iter().any(|key| time < self.time(key))
    }

    pub fn join(&mut self, other: &Self) {
        if let Some(theirs) = &other.0 {
            self.0 = Some(match &self.0 {
                Some(ours) => join(ours, theirs),
                None => theirs.clone(),
            });
        }
    }

    /// Makes a key's time at least `time`.
    pub fn raise(&mut self, key: ClockKey, time: Time) {
        if self.time(key) < time {
            self.join(&Self(Some(Rc::new(Node::Leaf { key: key.0, time }))));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Clock, ClockKey, Time};

    fn clock(entries: &[(u64, u64)]) -> Clock {
        let mut clock = Clock::default();
        entries
            .iter()
            .for_each(|&(key, time)| clock.raise(ClockKey(key), Time(time)));
        clock
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_join_holds_the_later_time_of_each_key(
            a in prop::collection::vec((0..70_u64, 0..9_u64), 0..40),
            b in prop::collection::vec((0..70_u64, 0..9_u64), 0..40),
        ) {
            let mut joined = clock(&a);
            joined.join(&clock(&b));
            for key in 0..80 {
                let entries = a.iter().chain(&b).filter(|entry| entry.0 == key);
                let latest = entries.map(|entry| entry.1).max();
                prop_assert_eq!(joined.time(ClockKey(key)), Time(latest.unwrap_or(0)));
            }
        }
    }
}
