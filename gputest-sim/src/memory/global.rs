//! Global memory, as far as one launch may touch it.
//!
//! A launch opens an allocation when it first touches it, so its cost does not grow with the
//! allocations that it leaves alone.

use std::ops::{Index, IndexMut, Range};

use foldhash::HashMap;

use super::heap::{Allocation, Grant, Heap};
use super::store::Store;
use crate::address::{self, Slot};
use crate::finding::Object;
use crate::launch::{Reach, Region};
use crate::report::{ObjectId, ObjectPosition, Objects};

/// Searching this many open allocations is quicker than a hash, and most launches have no more.
const SEARCHED_FIRST: usize = 6;

/// An allocation that the launch has opened. Once that is freed, another may get its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AllocationId(usize);

impl AllocationId {
    /// The numbers count from zero, so they can index a list.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0
    }
}

/// Bytes of an allocation that the kernel may touch: an argument, or a whole variable.
pub(crate) struct Permit {
    pub bytes: Range<usize>,
    pub writable: bool,
    object: ObjectId,
}

impl Permit {
    /// An offset in the allocation, as a finding gives it.
    pub fn position(&self, offset: i64) -> ObjectPosition {
        ObjectPosition {
            object: self.object,
            offset: offset - self.bytes.start as i64,
        }
    }
}

/// An allocation that the launch has touched. It is out of the heap until the launch ends.
#[derive(Default)]
pub(crate) struct OpenAllocation {
    /// `None` once it is freed.
    slot: Option<Slot>,
    pub store: Store,
    grant: Option<Grant>,
    /// The writable ones come first, so that they win where permits overlap.
    permits: Vec<Permit>,
}

impl OpenAllocation {
    /// The first permit that covers all of these bytes.
    #[inline(always)]
    pub fn permit(&self, bytes: &Range<usize>) -> Option<&Permit> {
        let covers =
            |permit: &&Permit| permit.bytes.start <= bytes.start && bytes.end <= permit.bytes.end;
        self.permits.iter().find(covers)
    }

    /// Whether the launch may write any of these bytes.
    #[inline(always)]
    pub fn may_change(&self, bytes: &Range<usize>) -> bool {
        let mut writable = self.permits.iter().take_while(|permit| permit.writable);
        writable.any(|permit| permit.bytes.start < bytes.end && bytes.start < permit.bytes.end)
    }

    /// The permit that an offset lies in, or else the closest. `None` if the launch has none here.
    pub fn nearest_permit(&self, offset: i64) -> Option<&Permit> {
        self.permits.iter().min_by_key(|permit| {
            let before = permit.bytes.start as i64 - offset;
            let past = offset + 1 - permit.bytes.end as i64;
            before.max(past).max(0)
        })
    }

    /// The offset of an access that was permitted, as a finding gives it.
    pub fn position(&self, offset: usize) -> ObjectPosition {
        let permit = self.nearest_permit(offset as i64);
        permit
            .expect("the access was permitted")
            .position(offset as i64)
    }

    pub fn is_from_malloc(&self) -> bool {
        matches!(
            self.grant,
            Some(Grant {
                object: Object::MallocBlock,
                ..
            })
        )
    }
}

pub(crate) struct GlobalMemory<'a> {
    heap: &'a mut Heap,
    regions: HashMap<Slot, Vec<&'a Region>>,
    reach: Reach,
    open: Vec<OpenAllocation>,
    ids: HashMap<Slot, AllocationId>,
    /// The entries of `open` whose allocations have been freed.
    vacant: Vec<AllocationId>,
}

impl<'a> GlobalMemory<'a> {
    pub fn new(heap: &'a mut Heap, regions: &'a [Region], reach: Reach) -> Self {
        let mut by_slot = HashMap::<_, Vec<_>>::default();
        for region in regions {
            by_slot
                .entry(Slot::of(region.address))
                .or_default()
                .push(region);
        }
        Self {
            heap,
            regions: by_slot,
            reach,
            open: Vec::new(),
            ids: HashMap::default(),
            vacant: Vec::new(),
        }
    }

    /// The allocation that an address lies in or near, and how far it lies from the start of that.
    /// Opening an allocation adds its names to `objects`.
    #[inline(always)]
    pub fn find(&mut self, address: u64, objects: &mut Objects) -> Option<(AllocationId, i64)> {
        for index in 0..self.open.len().min(SEARCHED_FIRST) {
            if self.open[index].slot == Some(Slot::of(address)) {
                return Some((AllocationId(index), address::offset(address)));
            }
        }
        self.find_or_open(address, objects)
    }

    #[inline(never)]
    fn find_or_open(&mut self, address: u64, objects: &mut Objects) -> Option<(AllocationId, i64)> {
        let (slot, offset) = self.heap.locate(address);
        let known = self.ids.get(&slot).copied();
        Some((known.or_else(|| self.open(slot, objects))?, offset))
    }

    fn open(&mut self, slot: Slot, objects: &mut Objects) -> Option<AllocationId> {
        let Allocation { mut store, grant } = self.heap.allocations.remove(&slot)?;
        store.notice_host_writes(0..store.len);
        let mut permits = Vec::new();
        for region in self.regions.get(&slot).into_iter().flatten() {
            let start = address::offset(region.address) as usize;
            permits.push(Permit {
                bytes: start..start + region.len,
                writable: region.writable,
                object: objects.add(region.object()),
            });
        }
        // A buffer that is passed as a region is held to that, even if it is lent.
        let reach = if permits.is_empty() {
            self.reach
        } else {
            Reach::Regions
        };
        if let Some(grant) = grant.as_ref().filter(|grant| grant.reach <= reach) {
            store.declared_align = grant.declared_align;
            permits.push(Permit {
                bytes: grant.start..store.len,
                writable: grant.writable,
                object: objects.add(grant.object.clone()),
            });
        }
        let read_only: Vec<_> = permits.extract_if(.., |permit| !permit.writable).collect();
        permits.extend(read_only);

        let id = self.vacant.pop().unwrap_or_else(|| {
            self.open.push(OpenAllocation::default());
            AllocationId(self.open.len() - 1)
        });
        self[id] = OpenAllocation {
            slot: Some(slot),
            store,
            grant,
            permits,
        };
        self.ids.insert(slot, id);
        Some(id)
    }

    /// Puts an allocation back in the heap, and gives its slot. `None` if it was freed.
    fn close(&mut self, id: AllocationId) -> Option<Slot> {
        let OpenAllocation {
            slot,
            mut store,
            grant,
            ..
        } = std::mem::take(&mut self[id]);
        store.show_undefined_stores();
        self.heap
            .allocations
            .insert(slot?, Allocation { store, grant });
        slot
    }

    /// Gives the address of a new block for the kernel's `malloc`. `None` if there is no room.
    pub fn malloc(&mut self, len: usize, heap_bytes: usize) -> Option<u64> {
        self.heap.malloc(len, heap_bytes).map(Slot::start)
    }

    /// Frees a block from `malloc`.
    pub fn free(&mut self, id: AllocationId) {
        if let Some(slot) = self.close(id) {
            self.heap.free_block(slot);
            self.ids.remove(&slot);
            self.vacant.push(id);
        }
    }
}

impl Index<AllocationId> for GlobalMemory<'_> {
    type Output = OpenAllocation;

    #[inline(always)]
    fn index(&self, id: AllocationId) -> &OpenAllocation {
        &self.open[id.0]
    }
}

impl IndexMut<AllocationId> for GlobalMemory<'_> {
    #[inline(always)]
    fn index_mut(&mut self, id: AllocationId) -> &mut OpenAllocation {
        &mut self.open[id.0]
    }
}

impl Drop for GlobalMemory<'_> {
    fn drop(&mut self) {
        for index in 0..self.open.len() {
            self.close(AllocationId(index));
        }
    }
}
