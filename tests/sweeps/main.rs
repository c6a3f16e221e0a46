//! Sweeps: the trials that they choose, the faults that those find, and how a failure is reported.

#[cfg(feature = "ndarray-017")]
mod attention;
#[cfg(feature = "ndarray-017")]
mod awkward;
#[path = "../runtime/child.rs"]
mod child;
mod forms;
mod patterns;
#[cfg(feature = "ndarray-017")]
mod softmax;
mod verdicts;
