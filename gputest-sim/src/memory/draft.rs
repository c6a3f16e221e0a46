//! One host thread's own version of an allocation, while several run a launch's blocks.
//!
//! The allocation itself does not change meanwhile, and is read in place until the thread first
//! writes. From then on the thread uses its draft, into which each page is copied when an access
//! first comes near it.

use std::ops::Range;

use super::bitmap::{Bitmap, WORD_BITS};
use super::store::Store;
use super::words::prefer_huge_pages;

/// The unit of copying, which is the host's unit of memory.
pub(crate) const PAGE_BYTES: usize = 1 << 12;

pub(crate) struct Draft<'a> {
    original: &'a Store,
    copy: Store,
    /// The pages that `copy` has. `None` until the first write.
    copied: Option<Bitmap>,
    /// How many more pages it may take. `None` once it has needed more than that.
    room: Option<usize>,
}

impl<'a> Draft<'a> {
    /// A draft that may take `room` bytes. `None` if the allocation holds an undefined value that a
    /// kernel stored, whose origin a draft would lose, or if the host has no room.
    pub fn new(original: &'a Store, room: usize) -> Option<Self> {
        if original.has_undefined_stores() {
            return None;
        }
        let copy = Store::sparse(original.len)?;
        // One write makes a whole huge page resident, so ask for them only if the whole copy fits in `room`.
        if original.len <= room {
            prefer_huge_pages(copy.view::<u8>());
        }
        Some(Self {
            original,
            copy,
            copied: None,
            room: Some(room.div_ceil(PAGE_BYTES)),
        })
    }

    #[inline(always)]
    pub fn store(&self) -> &Store {
        match self.copied {
            Some(_) => &self.copy,
            None => self.original,
        }
    }

    /// Only the bytes that were [prepared](Self::prepare) for a write may be changed.
    #[inline(always)]
    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.copy
    }

    /// Readies some bytes for an access.
    #[inline(never)]
    pub fn prepare(&mut self, bytes: &Range<usize>, writes: bool) {
        if writes && self.copied.is_none() {
            self.copied = Some(Bitmap::new(self.copy.len.div_ceil(PAGE_BYTES)));
        }
        let Some(copied) = &mut self.copied else {
            return;
        };
        let pages = bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES);
        if copied.is_full_up_to(pages.end) || copied.is_set(pages.clone()) {
            return;
        }
        for run in copied.clear_runs(pages.clone()) {
            self.room = self.room.and_then(|room| room.checked_sub(run.len()));
            if self.room.is_some() {
                let end = self.copy.len.min(run.end * PAGE_BYTES);
                self.copy
                    .copy_pages(self.original, run.start * PAGE_BYTES..end);
            }
        }
        copied.set(pages);
    }

    /// Whether it holds all that the allocation itself would after the same accesses.
    pub fn is_faithful(&self) -> bool {
        self.room.is_some() && !self.copy.has_undefined_stores()
    }

    pub fn into_store(self) -> Store {
        self.copy
    }
}

/// The bytes that one thread has written in one page of its draft.
pub(crate) struct WrittenPage<'a> {
    /// The page's offset in the allocation.
    pub start: usize,
    pub bytes: &'a Bitmap,
    pub draft: &'a Store,
}

/// Some whole pages of an allocation, into which one thread copies from the drafts.
pub(crate) struct Stripe<'a> {
    start: usize,
    bytes: &'a mut [u8],
    defined: &'a mut [u64],
}

impl<'a> Stripe<'a> {
    /// Divides a store into up to `count` stripes.
    pub fn split(store: &'a mut Store, count: usize) -> Vec<Self> {
        let len = store.len.div_ceil(count).next_multiple_of(PAGE_BYTES);
        let (bytes, defined) = store.bytes_and_bits();
        let parts = bytes
            .chunks_mut(len)
            .zip(defined.chunks_mut(len / WORD_BITS));
        let stripe = |(index, (bytes, defined))| Self {
            start: index * len,
            bytes,
            defined,
        };
        parts.enumerate().map(stripe).collect()
    }

    /// Takes the written bytes of those pages that lie in it, and defines them.
    pub fn copy_from(&mut self, pages: &[WrittenPage]) {
        let ours = self.start..self.start + self.bytes.len();
        for page in pages.iter().filter(|page| ours.contains(&page.start)) {
            let to = &mut self.bytes[page.start - self.start..];
            let from = &page.draft.view::<u8>()[page.start..];
            for run in page.bytes.all_set_runs() {
                to[run.clone()].copy_from_slice(&from[run]);
            }
            let defined = &mut self.defined[(page.start - self.start) / WORD_BITS..];
            for (defined, written) in defined.iter_mut().zip(page.bytes.words()) {
                *defined |= written;
            }
        }
    }
}
