//! Typed tests for CUDA kernels.
