//! Mapped memory, the stack, libraries that are made in memory, and the end of the process.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::ptr::NonNull;

use libloading::Library;

use super::elf;

/// Zeroed pages at a chosen address.
pub(crate) struct HostPages {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: it owns the pages, and any thread may unmap them.
unsafe impl Send for HostPages {}

impl HostPages {
    /// `None` if the address is taken, or the host has no room.
    pub fn at(address: u64, len: usize) -> Option<Self> {
        let wanted = std::ptr::without_provenance_mut(address as usize);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: without `MAP_FIXED` the address is only a hint, so no mapping is replaced.
        let start = unsafe { libc::mmap(wanted, len, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        let pages = Self {
            start: NonNull::new(start.cast())?,
            len,
        };
        (start.expose_provenance() as u64 == address).then_some(pages)
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for HostPages {
    fn drop(&mut self) {
        // SAFETY: these are the pages that `at` mapped.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}

/// The return addresses in a thread's stack, from one place outwards.
pub(crate) struct ReturnAddresses {
    here: usize,
    /// Where each lies, and what it is.
    slots: Vec<(usize, usize)>,
}

type Slots = Vec<(usize, usize)>;

// These are the unwinder's, which the standard library links.
#[allow(improper_ctypes, reason = "it only passes the list on")]
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(usize, &mut Slots) -> i32, slots: &mut Slots) -> i32;
    fn _Unwind_GetCFA(frame: usize) -> usize;
    fn _Unwind_GetIP(frame: usize) -> usize;
}

impl ReturnAddresses {
    /// `here` is an address in the caller's frame. Gives `None` unless each call has left its return
    /// address just below its caller's frame, as on x86-64.
    pub fn above(here: usize) -> Option<Self> {
        extern "C" fn visit(frame: usize, slots: &mut Slots) -> i32 {
            // SAFETY: the unwinder has given this frame.
            let (bottom, address) = unsafe { (_Unwind_GetCFA(frame), _Unwind_GetIP(frame)) };
            slots.push((bottom.saturating_sub(size_of::<usize>()), address));
            0
        }
        let mut slots = Vec::new();
        // SAFETY: `visit` takes this list.
        unsafe { _Unwind_Backtrace(visit, &mut slots) };
        slots.retain(|&(slot, address)| slot > here && address != 0);
        let addresses = Self { here, slots };
        // SAFETY: the slots are in frames that are still in progress.
        (!addresses.slots.is_empty() && unsafe { addresses.are_above(here) }).then_some(addresses)
    }

    pub fn values(&self) -> Vec<usize> {
        self.slots.iter().map(|&(_, address)| address).collect()
    }

    /// Whether the stack holds the same addresses now.
    ///
    /// # Safety
    ///
    /// They must have been taken on this thread, and `here` must be in its stack.
    pub unsafe fn are_above(&self, here: usize) -> bool {
        let is_unchanged = |&(slot, address): &(usize, usize)| {
            // SAFETY: the slot lay in this stack above `here`, so it still does.
            unsafe { std::ptr::with_exposed_provenance::<usize>(slot).read_volatile() == address }
        };
        self.here == here && self.slots.iter().all(is_unchanged)
    }
}

/// Loads a library called `name`, whose symbols are addresses in this process. Whatever opens a
/// library by that name from now on gets this one.
pub(crate) fn load_symbols(name: &str, symbols: &[(&str, usize)]) -> io::Result<()> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"gputest".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(&elf::shared_object(name, symbols))?;
    // The loader also knows a library by its path, so the descriptor must never be used again.
    let path = format!("/proc/self/fd/{}", file.into_raw_fd());
    // SAFETY: the library has no code to run.
    let library = unsafe { Library::new(&path) }.map_err(io::Error::other)?;
    std::mem::forget(library);
    Ok(())
}

/// Has `function` called when the process exits.
pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: the function is part of the program, and outlives it.
    unsafe { libc::atexit(function) };
}

/// Ends the process with `status`, even from a function that was given to [`at_exit`].
pub fn exit_now(status: i32) -> ! {
    // SAFETY: a null stream flushes every stream of the C library, and `_exit` takes no pointer.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}
