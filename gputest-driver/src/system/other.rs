//! A system on which the simulator cannot be the driver. Nothing but `load_symbols` is ever called.

use std::io;
use std::ptr::NonNull;

pub(crate) enum HostPages {}

impl HostPages {
    pub fn at(_address: u64, _len: usize) -> Option<Self> {
        None
    }

    pub fn start(&self) -> NonNull<u8> {
        match *self {}
    }
}

pub(crate) enum ReturnAddresses {}

impl ReturnAddresses {
    pub fn above(_here: usize) -> Option<Self> {
        None
    }

    pub fn values(&self) -> Vec<usize> {
        match *self {}
    }

    pub unsafe fn are_above(&self, _here: usize) -> bool {
        match *self {}
    }
}

pub(crate) fn load_symbols(_name: &str, _symbols: &[(&str, usize)]) -> io::Result<()> {
    Err(io::Error::other("that needs Linux"))
}

/// Does nothing, as there are no findings to list.
pub fn at_exit(_function: extern "C" fn()) {}

/// Ends the process.
pub fn exit_now(status: i32) -> ! {
    std::process::exit(status)
}
