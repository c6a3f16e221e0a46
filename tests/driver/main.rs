//! Host code that reaches its kernels through CUDA's driver, with the simulator as that driver.
#![cfg(target_os = "linux")]

#[path = "../runtime/child.rs"]
mod child;
mod conformance;

gputest::simulate_cuda!();
