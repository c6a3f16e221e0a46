//! The tests of a crate that links CUDA's libraries, with one line added.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemv, GemvConfig};
use cudarc::curand::CudaRng;
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

gputest::simulate_cuda!();

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Doubles 1, 2, 3 and 4 with this many threads.
fn twice(threads: u32) -> Outcome<Vec<i32>> {
    let source = r#"extern "C" __global__ void twice(int* x) { x[threadIdx.x] *= 2; }"#;
    let context = CudaContext::new(0)?;
    let module = context.load_module(cudarc::nvrtc::compile_ptx(source)?)?;
    let stream = context.default_stream();
    let mut x = stream.clone_htod(&[1, 2, 3, 4])?;
    let config = LaunchConfig {
        block_dim: (threads, 1, 1),
        ..LaunchConfig::for_num_elems(1)
    };
    let kernel = module.load_function("twice")?;
    unsafe { stream.launch_builder(&kernel).arg(&mut x).launch(config) }?;
    Ok(stream.clone_dtoh(&x)?)
}

#[test]
fn launches() -> Outcome {
    assert_eq!(twice(4)?, [2, 4, 6, 8]);
    Ok(())
}

#[test]
#[ignore = "it drops the error of a faulty launch, and must still fail the run"]
fn overruns() {
    let _ = twice(5);
}

#[test]
fn multiplies() -> Outcome {
    let stream = CudaContext::new(0)?.default_stream();
    let a = stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0])?;
    let x = stream.clone_htod(&[10.0_f32, 1.0])?;
    let mut y = stream.alloc_zeros(2)?;
    let config = GemvConfig {
        trans: CUBLAS_OP_N,
        m: 2,
        n: 2,
        alpha: 1.0,
        lda: 2,
        incx: 1,
        beta: 0.0,
        incy: 1,
    };
    unsafe { CudaBlas::new(stream.clone())?.gemv(config, &a, &x, &mut y) }?;
    assert_eq!(stream.clone_dtoh(&y)?, [13.0, 24.0]);
    Ok(())
}

#[test]
fn draws() -> Outcome {
    let stream = CudaContext::new(0)?.default_stream();
    let mut x = stream.alloc_zeros::<f32>(64)?;
    CudaRng::new(1, stream.clone())?.fill_with_normal(&mut x, 100.0, 1.0)?;
    let values = stream.clone_dtoh(&x)?;
    assert!(values.iter().all(|value| (90.0..110.0).contains(value)));
    assert_ne!(values[0], values[1]);
    Ok(())
}
