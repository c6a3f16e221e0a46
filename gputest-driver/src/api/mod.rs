//! The functions that host code calls, under NVIDIA's names and with its types.
//!
//! They take the host code's pointers on trust, as NVIDIA's do. A pointer that may be null is an
//! `Option` of a reference. Where the documents leave open which error a call gives, it is the one in
//! the project's `tests/driver/conformance/record`.
#![allow(non_snake_case, reason = "the names are NVIDIA's")]

/// Defines `functions`, which gives the name and the address of each function. An older name of one
/// follows a bar.
macro_rules! functions {
    ($($function:ident $(| $alias:ident)*),* $(,)?) => {
        pub(crate) fn functions() -> Vec<(&'static str, usize)> {
            vec![$(
                (stringify!($function), $function as *const () as usize),
                $((stringify!($alias), $function as *const () as usize),)*
            )*]
        }
    };
}

mod cluster;
mod context;
mod copy;
pub(crate) mod cublas;
pub(crate) mod cudart;
pub(crate) mod curand;
mod device;
pub(crate) mod driver;
mod event;
mod graph;
mod launch;
mod launch_config;
mod managed;
mod memory;
mod memset;
mod module;
mod occupancy;
mod pool;
mod stream;
mod tensor_map;
pub(crate) mod unsupported;
