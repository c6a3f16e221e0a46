//! Turns the linking of NVIDIA's libraries into loading, for gputest's feature `linked-cuda`.
//!
//! The build script makes `libcuda.a`, `libcudart.a`, `libcudart_static.a`, `libnvrtc.a`,
//! `libcublas.a`, `libcublasLt.a` and `libcurand.a`, and Cargo has the linker find those before any
//! toolkit's. Each function in them opens its real library at its first call, and jumps to the
//! function of the same name there. So a test program needs no driver in order to start. It uses
//! the simulator once that stands in for the library, and NVIDIA's otherwise.
//!
//! The archives depend on no crate, so they also serve a test program that never names gputest.
//! `forward.rs` is their source.
