//! The runtime of gputest. Depend on `gputest`, which re-exports what is public here.
//!
//! Each module is a layer, and imports only the layers before it in this table.
//!
//! | layer | holds |
//! |---|---|
//! | `base` | errors, the environment, and a test's state |
//! | `data` | element types, random data, and files of references |
//! | `backend` | what a device must do, and the simulator and CUDA doing it |
//! | `compile` | NVRTC, nvcc, clang, and the cache of their output |
//! | `gpu` | [`Gpu`], with its buffers, modules and launches |
//! | `host_code` | the simulator as the process's CUDA driver, and what becomes of its findings |
//! | `check` | checks, their reports, and tables |
//! | `interop` | buffers and checks for host code that is written against cudarc |
//! | `arrays` | ndarray's arrays as data and as sides of a check, and the references on them |
//! | `harness` | what a generated test calls |
//! | `tool_support` | what `cargo-gputest` calls |

#[cfg(feature = "ndarray-017")]
mod arrays;
mod backend;
mod base;
mod check;
mod compile;
mod data;
mod gpu;
mod harness;
mod host_code;
#[cfg(feature = "cudarc-019")]
mod interop;
pub mod tool_support;

#[cfg(feature = "cudarc-019")]
pub use cudarc;
pub use gputest_loops::data_pattern::DataPattern;
pub use gputest_sim::FindingKind;
pub use gputest_sim::tensor_map::{Interleave, Swizzle};
#[cfg(feature = "ndarray-017")]
pub use ndarray;

#[cfg(feature = "ndarray-017")]
pub use self::arrays::reference;
pub use self::base::error::{Error, ErrorKind};
pub use self::check::*;
pub use self::compile::Source;
pub use self::data::element::*;
pub use self::data::files::*;
pub use self::data::{Bounds, Rng, every_bit_pattern, special_values};
pub use self::gpu::buffer::tensor_map::{TensorMap, TensorMapBuilder};
pub use self::gpu::buffer::{Buffer, DevicePtr, Null, View};
pub use self::gpu::{Gpu, LocalMemory, Module, launch_support};
pub use self::harness::harness_support;
pub use self::host_code::{simulation_support, take_findings};
