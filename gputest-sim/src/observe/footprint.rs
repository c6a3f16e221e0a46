//! Which bytes of global memory a launch touches, so that the driver can compare it with the work
//! of other streams, and a dependent launch with its own.

use foldhash::HashMap;

use super::event::{Access, MemoryOp};
use crate::byte_set::{ByteSet, Touched};
use crate::memory::Bitmap;
use crate::memory_model::Direction;

/// Addresses are kept by the page, so the cost follows what is touched and not what is allocated.
const PAGE_BYTES: u64 = 1 << 12;

/// Whether an access writes, whether it is strong, and the address of its page.
type PageKey = (bool, bool, u64);

#[derive(Default)]
pub(super) struct TouchedPages {
    pages: Vec<(PageKey, Bitmap)>,
    indices: HashMap<PageKey, usize>,
    /// The page of the last access, which the next lane usually shares.
    last: usize,
}

impl TouchedPages {
    #[inline(never)]
    pub fn record(&mut self, access: &Access) {
        let (writes, is_strong) = match access.op {
            MemoryOp::Load(semantics) => (false, !semantics.is_weak()),
            MemoryOp::Store(semantics) => (true, !semantics.is_weak()),
            MemoryOp::Atomic { .. } | MemoryOp::Mbarrier(_) => (true, true),
        };
        let mut mark = |offset: usize, len: usize| {
            let mut address = access.area_address + offset as u64;
            let end = address + len as u64;
            while address < end {
                let page = address / PAGE_BYTES * PAGE_BYTES;
                let bytes = (address - page) as usize..(end - page).min(PAGE_BYTES) as usize;
                self.page((writes, is_strong, page)).set(bytes);
                address = page + PAGE_BYTES;
            }
        };
        let footprint = access.footprint;
        if access.is_coalesced || access.span.len() == footprint.size {
            return mark(access.span.start, access.span.len());
        }
        for lane in footprint.lanes {
            mark(footprint.offset(lane), footprint.size);
        }
    }

    fn page(&mut self, key: PageKey) -> &mut Bitmap {
        if self.pages.get(self.last).is_none_or(|page| page.0 != key) {
            self.last = *self.indices.entry(key).or_insert_with(|| {
                self.pages.push((key, Bitmap::new(PAGE_BYTES as usize)));
                self.pages.len() - 1
            });
        }
        &mut self.pages[self.last].1
    }

    pub fn into_touched(mut self) -> Vec<Touched> {
        self.pages.sort_unstable_by_key(|page| page.0);
        let of_one_kind = self
            .pages
            .chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1));
        let gather = |pages: &[(PageKey, Bitmap)]| {
            let mut bytes = ByteSet::default();
            for ((.., page), bitmap) in pages {
                for run in bitmap.set_runs(0..PAGE_BYTES as usize) {
                    bytes.push(page + run.start as u64..page + run.end as u64);
                }
            }
            let (writes, is_strong, _) = pages[0].0;
            Touched {
                direction: if writes {
                    Direction::Write
                } else {
                    Direction::Read
                },
                is_strong,
                bytes,
            }
        };
        of_one_kind.map(gather).collect()
    }
}
