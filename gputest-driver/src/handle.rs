//! The numbers by which host code knows the driver's objects.

use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::status::{INVALID_HANDLE, Result};

/// The lowest bits of a handle are zero, as those of a pointer would be.
const INDEX_SHIFT: u32 = 4;
const SERIAL_SHIFT: u32 = 30;

/// What host code takes for a pointer. It holds a place in a table, and a serial number that no
/// other handle has had, so a stale one or one of another type matches nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct Handle(pub u64);

impl Handle {
    pub const NULL: Self = Self(0);

    fn index(self) -> usize {
        (self.0 % (1 << SERIAL_SHIFT)) as usize >> INDEX_SHIFT
    }
}

/// The live objects of one type.
pub(crate) struct Table<T> {
    entries: Vec<Option<(Handle, T)>>,
    vacant: Vec<usize>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            vacant: Vec::new(),
        }
    }
}

impl<T> Table<T> {
    pub fn insert(&mut self, object: T) -> Handle {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let index = self.vacant.pop().unwrap_or(self.entries.len());
        if index == self.entries.len() {
            self.entries.push(None);
        }
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let handle = Handle(serial << SERIAL_SHIFT | (index as u64) << INDEX_SHIFT);
        self.entries[index] = Some((handle, object));
        handle
    }

    pub fn get(&self, handle: Handle) -> Result<&T> {
        match self.entries.get(handle.index()) {
            Some(Some((own, object))) if own.0 == handle.0 => Ok(object),
            _ => Err(INVALID_HANDLE),
        }
    }

    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut T> {
        match self.entries.get_mut(handle.index()) {
            Some(Some((own, object))) if own.0 == handle.0 => Ok(object),
            _ => Err(INVALID_HANDLE),
        }
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.get(handle)?;
        self.vacant.push(handle.index());
        let entry = self.entries[handle.index()].take();
        entry.map(|(_, object)| object).ok_or(INVALID_HANDLE)
    }

    /// The handles of the objects that `is_wanted` accepts.
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<Handle> {
        let wanted = self
            .entries
            .iter()
            .flatten()
            .filter(|(_, object)| is_wanted(object));
        wanted.map(|&(handle, _)| handle).collect()
    }

    pub fn remove_all(&mut self, is_unwanted: impl Fn(&T) -> bool) {
        for handle in self.find(is_unwanted) {
            let _ = self.remove(handle);
        }
    }
}

/// For a handle that the driver holds itself, or has checked.
impl<T> Index<Handle> for Table<T> {
    type Output = T;

    fn index(&self, handle: Handle) -> &T {
        self.get(handle).expect("the handle is live")
    }
}

impl<T> IndexMut<Handle> for Table<T> {
    fn index_mut(&mut self, handle: Handle) -> &mut T {
        self.get_mut(handle).expect("the handle is live")
    }
}
