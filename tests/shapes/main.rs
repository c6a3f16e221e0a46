//! ndarray's arrays in tests, and the references that are computed on them.
#![cfg(feature = "ndarray-017")]

mod operands;
mod references;
