//! The devices that kernels run on, behind one trait.

mod builtin;
pub(crate) mod cuda;
mod interface;
pub(crate) mod reduce;
pub(crate) mod sim;
#[cfg(test)]
pub(crate) mod sim_with_kernels;

pub(crate) use self::builtin::{Fill, Operands, PoisonedOutput};
pub(crate) use self::interface::{Backend, CheckedHostCall, CheckedLaunch, DeviceInfo};
