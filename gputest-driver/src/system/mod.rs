//! What the driver needs of the operating system. Only Linux has it all.

#[cfg(target_os = "linux")]
mod elf;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

#[cfg(target_os = "linux")]
use self::linux as os;
pub(crate) use self::os::{HostPages, ReturnAddresses, load_symbols};
pub use self::os::{at_exit, exit_now};
#[cfg(not(target_os = "linux"))]
use self::other as os;
