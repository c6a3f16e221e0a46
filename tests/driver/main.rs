//! Host code that reaches its kernels through CUDA's driver, with the simulator as that driver.
#![cfg(target_os = "linux")]

#[cfg(feature = "cudarc-019")]
mod bad_input;
mod built_libraries;
#[path = "../runtime/child.rs"]
mod child;
mod conformance;
#[cfg(feature = "cudarc-019")]
mod dependent;
#[path = "../runtime/fake_driver.rs"]
mod fake_driver;
#[cfg(feature = "cudarc-019")]
mod faults;
#[cfg(feature = "cudarc-019")]
mod host;
#[cfg(feature = "cudarc-019")]
mod late_work;
mod runtime;
mod shared_object;
#[cfg(feature = "cudarc-019")]
mod targets;
#[cfg(feature = "cudarc-019")]
mod undefined;
mod verdicts;

gputest::simulate_cuda!(allow(
    race,
    test = "verdicts::crowd::excused*",
    "`verdicts` tests this"
));
