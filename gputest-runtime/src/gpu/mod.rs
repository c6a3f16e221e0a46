//! A test's device, and the buffers, modules and launches that it makes.

pub(crate) mod assembly;
pub(crate) mod buffer;
mod features;
pub(crate) mod finding;
pub(crate) mod finding_text;
mod handle;
pub(crate) mod host_text;
mod launch;
pub(crate) mod module;
pub(crate) mod probe;
pub(crate) mod repeat;
pub(crate) mod selection;
pub(crate) mod state;
pub(crate) mod symbol;
mod tensor_map;

pub use self::handle::Gpu;
pub use self::launch::launch_support;
pub use self::module::{LocalMemory, Module};
