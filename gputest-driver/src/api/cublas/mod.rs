//! cuBLAS's handles and products. They are computed on the host, so their bits are not NVIDIA's.

mod gemm;
mod gemv;
mod handle;
mod product;

pub(crate) use self::handle::NOT_SUPPORTED;

pub(crate) fn functions() -> Vec<(&'static str, usize)> {
    [gemm::functions(), gemv::functions(), handle::functions()].concat()
}
