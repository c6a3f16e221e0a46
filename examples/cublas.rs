//! Testing existing cudarc host code: a cuBLAS product. Run `cargo test --features cudarc-019
//! --example cublas`.

use gputest::cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use gputest::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use gputest::prelude::*;

/// Column-major, as BLAS is.
fn product(a: &[f32], b: &[f32], m: usize, n: usize, k: usize) -> Vec<f64> {
    let dot = |row, column| {
        (0..k)
            .map(|i| f64::from(a[row + i * m]) * f64::from(b[i + column * k]))
            .sum()
    };
    (0..m * n).map(|at| dot(at % m, at / m)).collect()
}

#[gpu_test((m, n, k) = [(1, 7, 3), (129, 65, 257)])]
fn sgemm(gpu: &Gpu, m: usize, n: usize, k: usize) -> Result<(), Box<dyn std::error::Error>> {
    let (a, b) = (
        gpu.random::<f32>(m * k, -1.0..1.0),
        gpu.random::<f32>(k * n, -1.0..1.0),
    );
    let want = product(&a.to_vec(), &b.to_vec(), m, n, k);
    let (ld, tolerance) = (m + 3, Tolerance::derived::<f32, f32, f32>(k));
    let mut c = gpu.output::<f32>(ld * n);

    let blas = CudaBlas::new(gpu.stream())?;
    let sgemm = |depth: usize, c: &mut Buffer<f32>| {
        let [m, n, k, lda, ldb, ldc] = [m, n, depth, m, k, ld].map(|size| size as i32);
        let config = GemmConfig {
            transa: CUBLAS_OP_N,
            transb: CUBLAS_OP_N,
            m,
            n,
            k,
            alpha: 1.0,
            beta: 0.0,
            lda,
            ldb,
            ldc,
        };
        // SAFETY: the sizes are within those of the buffers.
        unsafe { blas.gemm(config, &a, &b, c) }
    };

    sgemm(k, &mut c)?;
    near_check!(c, want, tolerance = tolerance, m = m, n = n, ld = ld);

    // One term short is wrong, and the tolerance is tight enough to say so.
    sgemm(k - 1, &mut c)?;
    assert!(!verify(&c.slice(..m), &want[..m], tolerance).passed());
    Ok(())
}

fn main() {
    eprintln!("This example is a test: cargo test --features cudarc-019 --example cublas");
}
