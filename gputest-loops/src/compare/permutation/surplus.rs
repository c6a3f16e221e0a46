//! The keys that one side holds more often than the other, found with no sort.
//!
//! # How it works
//!
//! Keys of 8 or 16 bits are simply counted. Wider ones are first dealt into buckets by a hash, so
//! that equal keys share a bucket and one bucket's table fits the processor's cache.
//!
//! The two sides of a bucket then cancel each other in rounds. In a round, each key of one side
//! claims the table's slot for its hash and is counted there, unless another key has that slot. Each
//! key of the other side that finds itself in its slot takes one off the count. What is left in the
//! table is a surplus. The keys that found no place go on to the next round, which has a new hash,
//! and in which the sides change roles. Most keys are settled in the first round, and always at
//! least one. No branch depends on a key, so a collision costs no misprediction.
//!
//! # Where it comes from
//!
//! This is the partitioned hash join of databases, with rounds in place of probing.
//!
//! # What it can miss
//!
//! Nothing. A hash only chooses where to look, and keys cancel only if all their bits are equal.

use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use bytemuck::cast_slice;

use super::keys::{FIRST_MULTIPLIER, Key, KeyReader};
use crate::compare::sides::Result;
use crate::compare::x86;

/// The keys of a bucket, unless that would make too many buckets.
const BUCKET_LEN: usize = 1 << 12;
/// With more buckets than two to this power, the places being written would not stay in the cache.
const MOST_BUCKET_BITS: u32 = 10;
/// A table has at least this many slots for each key.
const SLOTS_PER_KEY: usize = 3;
/// Keys go into the buckets in runs of this many. One loop finds their places and a second stores them,
/// which is quicker than one loop that does both.
const RUN: usize = 64;
/// Each round multiplies the multiplier of its hash by this odd number.
const NEXT_MULTIPLIER: u64 = 0xd134_2543_de82_ef95;

/// What one side has that the other lacks.
pub(super) struct Surplus {
    pub elements: usize,
    /// How many different keys those elements have.
    pub values: usize,
    /// The least of those keys, up to `listed` of them.
    least: BinaryHeap<u128>,
    listed: usize,
    /// No key above this can be among the least.
    bound: u128,
}

impl Surplus {
    fn new(listed: usize) -> Self {
        Self {
            elements: 0,
            values: 0,
            least: BinaryHeap::new(),
            listed,
            bound: u128::MAX,
        }
    }

    fn list(&mut self, key: u128) {
        if key <= self.bound {
            self.least.push(key);
        }
        if self.least.len() > self.listed {
            self.bound = self.least.pop().unwrap_or(key);
        }
    }

    /// In ascending order.
    pub fn into_least_keys(self) -> Vec<u128> {
        self.least.into_sorted_vec()
    }
}

/// The surplus of the actual side, and that of the expected one.
pub(super) fn find(reader: &mut KeyReader, listed: usize) -> Result<[Surplus; 2]> {
    let mut surpluses = [Surplus::new(listed), Surplus::new(listed)];
    match reader.key_size() {
        1 => by_counting::<u8>(reader, &mut surpluses),
        2 => by_counting::<u16>(reader, &mut surpluses),
        4 => by_cancelling::<u32>(reader, &mut surpluses),
        8 => by_cancelling::<u64>(reader, &mut surpluses),
        _ => by_cancelling::<u128>(reader, &mut surpluses),
    }?;
    Ok(surpluses)
}

fn by_counting<K: Key>(reader: &mut KeyReader, surpluses: &mut [Surplus; 2]) -> Result<()> {
    let mut balances = vec![0isize; 1 << (8 * size_of::<K>())];
    for (side, step) in [(0, 1), (1, -1)] {
        reader.read(side, &mut |_, keys| {
            let balances = &mut balances[..];
            for &key in cast_slice::<_, K>(keys) {
                balances[key.into() as usize] += step;
            }
        })?;
    }
    for (key, &balance) in balances.iter().enumerate() {
        if balance != 0 {
            let surplus = &mut surpluses[usize::from(balance < 0)];
            surplus.elements += balance.unsigned_abs();
            surplus.values += 1;
            surplus.list(key as u128);
        }
    }
    Ok(())
}

fn by_cancelling<K: Key>(reader: &mut KeyReader, surpluses: &mut [Surplus; 2]) -> Result<()> {
    let bucket_bits = (reader.len() / BUCKET_LEN)
        .clamp(2, 1 << MOST_BUCKET_BITS)
        .ilog2();
    let mut actual = Buckets::<K>::deal(reader, 0, bucket_bits)?;
    let mut expected = Buckets::<K>::deal(reader, 1, bucket_bits)?;
    // A bucket that is far above the mean size is so for its repeats, which share a slot.
    let mut table = vec![Slot::empty(); slots_for(reader.len() >> bucket_bits)];
    for bucket in 0..1 << bucket_bits {
        let keys = [actual.get(bucket), expected.get(bucket)];
        cancel(keys, &mut table, surpluses);
    }
    Ok(())
}

/// The keys of one side, bucket after bucket.
struct Buckets<K> {
    keys: Vec<K>,
    ends: Vec<usize>,
}

impl<K: Key> Buckets<K> {
    /// Reads the side twice: to learn the size of each bucket, and then to fill them.
    fn deal(reader: &mut KeyReader, side: usize, bits: u32) -> Result<Self> {
        let mut cursors = vec![0; 1 << bits];
        reader.read(side, &mut |_, block| {
            count_buckets::<K>(cast_slice(block), bits, &mut cursors)
        })?;
        let mut start = 0;
        for cursor in &mut cursors {
            start += std::mem::replace(cursor, start);
        }
        let mut keys = bytemuck::zeroed_vec(reader.len());
        gputest_sim::prefer_huge_pages(&keys);
        reader.read(side, &mut |_, block| {
            fill_buckets(cast_slice(block), bits, &mut cursors, &mut keys)
        })?;
        Ok(Self {
            keys,
            ends: cursors,
        })
    }

    fn get(&mut self, bucket: usize) -> &mut [K] {
        let start = bucket.checked_sub(1).map_or(0, |before| self.ends[before]);
        &mut self.keys[start..self.ends[bucket]]
    }
}

fn count_buckets<K: Key>(block: &[K], bits: u32, sizes: &mut [usize]) {
    for key in block {
        sizes[key.hash(FIRST_MULTIPLIER, bits)] += 1;
    }
}

#[inline(never)]
fn fill_buckets<K: Key>(block: &[K], bits: u32, cursors: &mut [usize], keys: &mut [K]) {
    let mut places = [0; RUN];
    for run in block.chunks(RUN) {
        for (place, key) in places.iter_mut().zip(run) {
            let cursor = &mut cursors[key.hash(FIRST_MULTIPLIER, bits)];
            *place = *cursor;
            // A cursor cannot overflow, and this form leaves the check out of the loop.
            *cursor = cursor.wrapping_add(1);
        }
        for (&place, &key) in places.iter().zip(run) {
            keys[place] = key;
            // The processor cannot follow this many streams by itself.
            x86::prefetch(&keys[place], x86::LINE);
        }
    }
}

/// A slot whose count is 0 is free, whatever its key.
#[derive(Clone, Copy)]
struct Slot<K> {
    key: K,
    count: u32,
}

impl<K: Key> Slot<K> {
    fn empty() -> Self {
        Self {
            key: K::zeroed(),
            count: 0,
        }
    }
}

fn slots_for(keys: usize) -> usize {
    (SLOTS_PER_KEY * keys.max(1)).next_power_of_two()
}

/// Cancels the two sides of one bucket. The table's slots are free before and after.
fn cancel<K: Key>(keys: [&mut [K]; 2], table: &mut [Slot<K>], surpluses: &mut [Surplus; 2]) {
    let [mut claiming, mut taking] = keys;
    let mut side = 0;
    let mut multiplier = FIRST_MULTIPLIER;
    while !claiming.is_empty() || !taking.is_empty() {
        multiplier = multiplier.wrapping_mul(NEXT_MULTIPLIER);
        let slots = slots_for(claiming.len()).min(table.len());
        let table = &mut table[..slots];
        let unplaced = keep_unsettled(claiming, table, multiplier, |slot, key| {
            slot.key = select_unpredictable(slot.count == 0, key, slot.key);
            let is_placed = (slot.key == key) & (slot.count != u32::MAX);
            slot.count += u32::from(is_placed);
            is_placed
        });
        let unpaired = keep_unsettled(taking, table, multiplier, |slot, key| {
            let is_paired = (slot.key == key) & (slot.count != 0);
            slot.count -= u32::from(is_paired);
            is_paired
        });
        let left_over = (claiming.len() - unplaced) - (taking.len() - unpaired);
        if left_over > 0 {
            surpluses[side].elements += left_over;
            collect(table, &mut surpluses[side]);
        }
        (claiming, taking) = (&mut taking[..unpaired], &mut claiming[..unplaced]);
        side = 1 - side;
    }
}

/// Takes each key to its slot. Those that `settle` refuses move to the front, and this gives their
/// number.
#[inline(never)]
fn keep_unsettled<K: Key>(
    keys: &mut [K],
    table: &mut [Slot<K>],
    multiplier: u64,
    settle: impl Fn(&mut Slot<K>, K) -> bool,
) -> usize {
    let bits = table.len().ilog2();
    let mut kept = 0;
    for at in 0..keys.len() {
        let key = keys[at];
        let is_settled = settle(&mut table[key.hash(multiplier, bits)], key);
        keys[kept] = key;
        kept += usize::from(!is_settled);
    }
    kept
}

/// Empties the table into a surplus.
#[inline(never)]
fn collect<K: Key>(table: &mut [Slot<K>], surplus: &mut Surplus) {
    // Few tables hold a key to list, and this loop, which the compiler vectorises, rules that out.
    let bound = K::try_from(surplus.bound).unwrap_or(!K::zeroed());
    let mut values = 0u32;
    let mut to_list = 0u32;
    for slot in table.iter() {
        let is_taken = slot.count != 0;
        values += u32::from(is_taken);
        to_list += u32::from(is_taken & (slot.key <= bound));
    }
    surplus.values += values as usize;
    if to_list > 0 {
        let taken = table.iter().filter(|slot| slot.count != 0);
        taken.for_each(|slot| surplus.list(slot.key.into()));
    }
    table.fill(Slot::empty());
}
