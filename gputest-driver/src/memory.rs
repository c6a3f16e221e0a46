//! The driver's allocations, live and freed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use gputest_sim::finding::Label;
use gputest_sim::{Arch, Device, MAPPED_ADDRESSES, MAPPED_GAP, MAPPED_PADDING, Region};

use crate::finding::{AllocationName, HostFinding, HostSite};
use crate::handle::{Handle, Table};
use crate::history::History;
use crate::holder::Holder;
use crate::status::{OUT_OF_MEMORY, Result};
use crate::system::HostPages;

/// The driver remembers where this many freed allocations were made and freed.
const REMEMBERED_FREES: usize = 1 << 15;
/// No address of the host is this high, and every one of the device's own is higher.
const END_OF_HOST: u64 = 1 << 56;
/// An address this near an allocation is taken for an overrun of it. Among the host's addresses the
/// reach is shorter.
const DEVICE_REACH: u64 = 1 << 38;
const HOST_REACH: u64 = MAPPED_GAP / 2;

/// Which call made an allocation, and so which may free it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    /// It was allocated in a stream's order, from this pool.
    Pooled(Handle),
    Pinned {
        flags: u32,
    },
    Managed,
    /// A module's variable.
    Variable,
    /// One of gputest's own `Buffer`s.
    Buffer,
}

pub(crate) struct Allocation {
    pub start: u64,
    pub kind: Kind,
    /// The context whose end frees it, or null.
    pub context: Handle,
    /// The module whose end frees it.
    pub holder: Option<Holder>,
    pub name: Arc<AllocationName>,
    pub history: History,
    /// The call that freed it.
    pub freed: Option<HostSite>,
    /// The memory of a pinned or managed allocation.
    pages: Option<HostPages>,
}

impl Allocation {
    pub fn new(start: u64, len: usize, kind: Kind, context: Handle, made: HostSite) -> Self {
        let noun = match kind {
            Kind::Device | Kind::Pooled(_) => "allocation",
            Kind::Pinned { .. } => "pinned allocation",
            Kind::Managed => "managed allocation",
            Kind::Variable => "module's variable",
            Kind::Buffer => "`Buffer`",
        };
        Self {
            start,
            kind,
            context,
            holder: None,
            name: Arc::new(AllocationName {
                noun,
                title: None,
                len,
                made,
            }),
            history: History::default(),
            freed: None,
            pages: None,
        }
    }

    pub fn name_after(&mut self, region: &Region) {
        if let Some(name) = Arc::get_mut(&mut self.name) {
            name.title = Some(region.name.clone());
        }
    }

    pub fn len(&self) -> usize {
        self.name.len
    }

    pub fn end(&self) -> u64 {
        self.start + self.len() as u64
    }

    pub fn label(&self) -> Label {
        Label(self.name.clone())
    }

    /// Whether the host reads and writes it by its address.
    pub fn is_mapped(&self) -> bool {
        matches!(self.kind, Kind::Pinned { .. } | Kind::Managed)
    }
}

/// A pool keeps no freed memory, since no address is used twice. It only counts.
pub(crate) struct Pool {
    /// The three `CU_MEMPOOL_ATTR_REUSE_` switches.
    pub reuse: [i32; 3],
    pub release_threshold: u64,
    pub used: u64,
    pub most_used: u64,
    pub most_reserved: u64,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            reuse: [1; 3],
            release_threshold: 0,
            used: 0,
            most_used: 0,
            most_reserved: 0,
        }
    }
}

/// Why some bytes cannot be used.
pub(crate) enum Refusal {
    /// The address is null, or the host's.
    NotDeviceMemory,
    Fault(HostFinding),
}

pub(crate) struct Memory {
    pub device: Device,
    pub pools: Table<Pool>,
    /// While a launcher runs, the parts of gputest's buffers that it may touch.
    pub lent: Arc<[Region]>,
    /// By their starts.
    allocations: BTreeMap<u64, Allocation>,
    /// The starts of the freed allocations that are still in the map, oldest first.
    freed: VecDeque<u64>,
    /// Where the next pinned or managed allocation goes.
    next_mapped: u64,
}

impl Memory {
    pub fn new() -> Self {
        Self {
            // Each caller has an architecture of its own, and a launch does not depend on this one.
            device: Device::for_driver(Arch::new(80)),
            pools: Table::default(),
            lent: Arc::default(),
            allocations: BTreeMap::new(),
            freed: VecDeque::new(),
            next_mapped: MAPPED_ADDRESSES.start + MAPPED_GAP,
        }
    }

    pub fn reserve(&mut self) -> Result<u64> {
        self.device.reserve().map_err(|_| OUT_OF_MEMORY)
    }

    /// Makes device memory at an address that [`reserve`](Self::reserve) gave.
    pub fn allocate(&mut self, allocation: Allocation) -> Result<()> {
        let made = self
            .device
            .allocate_at(allocation.start, allocation.len(), allocation.label());
        made.map_err(|_| OUT_OF_MEMORY)?;
        if let Kind::Pooled(pool) = allocation.kind
            && let Ok(pool) = self.pools.get_mut(pool)
        {
            pool.used += allocation.len() as u64;
            pool.most_used = pool.most_used.max(pool.used);
            pool.most_reserved = pool.most_reserved.max(pool.used);
        }
        self.register(allocation);
        Ok(())
    }

    /// Makes memory that the host and kernels reach by the same address.
    pub fn map(&mut self, len: usize, kind: Kind, context: Handle, made: HostSite) -> Result<u64> {
        let start = self.next_mapped;
        let room = (MAPPED_ADDRESSES.end - start).saturating_sub(3 * MAPPED_GAP);
        if len as u64 > room {
            return Err(OUT_OF_MEMORY);
        }
        let padded = len + MAPPED_PADDING;
        let pages = HostPages::at(start, padded).ok_or(OUT_OF_MEMORY)?;
        self.next_mapped = (start + padded as u64).next_multiple_of(MAPPED_GAP) + MAPPED_GAP;
        let mut allocation = Allocation::new(start, len, kind, context, made);
        // SAFETY: the pages hold the padding too, and `free` drops them only after the device has.
        unsafe { self.device.map(pages.start(), len, allocation.label()) };
        if kind == Kind::Managed {
            self.device.forget(start, len);
        }
        allocation.pages = Some(pages);
        self.register(allocation);
        Ok(start)
    }

    /// Starts to follow memory that the device has.
    pub fn register(&mut self, allocation: Allocation) {
        self.allocations.insert(allocation.start, allocation);
    }

    /// Stops following memory that has left the device.
    pub fn unregister(&mut self, start: u64) {
        self.allocations.remove(&start);
    }

    /// Frees the live allocation at `start`, and remembers the call that did.
    pub fn free(&mut self, start: u64, site: HostSite) {
        let allocation = self.allocations.get_mut(&start).expect("it is live");
        if allocation.kind != Kind::Variable {
            self.device.free(start);
        }
        if let Kind::Pooled(pool) = allocation.kind
            && let Ok(pool) = self.pools.get_mut(pool)
        {
            pool.used -= allocation.len() as u64;
        }
        allocation.pages = None;
        allocation.history = History::default();
        allocation.freed = Some(site);
        // A `Buffer` may lie among the host's addresses, which must not be taken for it later.
        if allocation.kind == Kind::Buffer && start < END_OF_HOST {
            self.allocations.remove(&start);
            return;
        }
        self.freed.push_back(start);
        if self.freed.len() > REMEMBERED_FREES
            && let Some(oldest) = self.freed.pop_front()
            && self.live_at(oldest).is_none()
        {
            self.allocations.remove(&oldest);
        }
    }

    /// Frees the live allocations that `is_unwanted` accepts.
    pub fn free_all(&mut self, is_unwanted: impl Fn(&Allocation) -> bool, site: &HostSite) {
        let owned = self
            .allocations
            .values()
            .filter(|made| is_unwanted(made) && made.freed.is_none());
        for start in owned.map(|allocation| allocation.start).collect::<Vec<_>>() {
            self.free(start, site.clone());
        }
    }

    /// The allocation that an address lies in or near, whether or not it has been freed.
    pub fn nearest(&self, address: u64) -> Option<&Allocation> {
        let reach = if address < END_OF_HOST {
            HOST_REACH
        } else {
            DEVICE_REACH
        };
        let (_, allocation) = self
            .allocations
            .range(..=address.saturating_add(reach))
            .next_back()?;
        (address < allocation.end() + reach).then_some(allocation)
    }

    /// The live allocation that holds an address.
    pub fn holding(&self, address: u64) -> Option<&Allocation> {
        let holds = |near: &&Allocation| (near.start..near.end()).contains(&address);
        self.nearest(address)
            .filter(|near| near.freed.is_none())
            .filter(holds)
    }

    pub fn holding_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        let (_, allocation) = self.allocations.range_mut(..=address).next_back()?;
        (address < allocation.end() && allocation.freed.is_none()).then_some(allocation)
    }

    pub fn live_at(&self, start: u64) -> Option<&Allocation> {
        self.allocations
            .get(&start)
            .filter(|allocation| allocation.freed.is_none())
    }

    /// Whether an address can only be that of the host's ordinary memory.
    pub fn is_pageable(&self, address: u64) -> bool {
        !is_the_drivers(address) && self.nearest(address).is_none()
    }

    /// Whether the host can read what lies at an address.
    pub fn is_on_the_host(&self, address: u64) -> bool {
        self.is_pageable(address) || self.holding(address).is_some_and(Allocation::is_mapped)
    }

    /// The live allocation that holds `len` bytes from `address`.
    pub fn check(&self, address: u64, len: u64, site: &HostSite) -> Result<&Allocation, Refusal> {
        let finding = match self.nearest(address) {
            None if !is_the_drivers(address) => return Err(Refusal::NotDeviceMemory),
            None => HostFinding::stray(address, site.clone()),
            Some(Allocation {
                name,
                freed: Some(free),
                ..
            }) => HostFinding::after_free(name, site.clone(), free.clone()),
            Some(near) if let Some(finding) = self.against_loan(near, address, len, site) => {
                finding
            }
            Some(near) if near.start <= address && address.saturating_add(len) <= near.end() => {
                return Ok(near);
            }
            Some(near) => {
                let offset = address.wrapping_sub(near.start).cast_signed();
                HostFinding::overrun(&near.name, offset, len, site.clone())
            }
        };
        Err(Refusal::Fault(finding))
    }

    fn against_loan(
        &self,
        allocation: &Allocation,
        address: u64,
        len: u64,
        site: &HostSite,
    ) -> Option<HostFinding> {
        let is_in_it =
            |region: &&Region| (allocation.start..=allocation.end()).contains(&region.address);
        HostFinding::against_loan(
            self.lent.iter().filter(is_in_it),
            address..address.saturating_add(len),
            site,
        )
    }
}

/// Whether an address lies where only the driver's allocations do.
fn is_the_drivers(address: u64) -> bool {
    address >= END_OF_HOST || MAPPED_ADDRESSES.contains(&address)
}
