//! A small launch through cudarc with the simulator as its driver, beside the same one through
//! `launch!`.

use std::error::Error;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use gputest::prelude::*;

gputest::simulate_cuda!();

const N: usize = 32;
const KERNEL: &str = r#"extern "C" __global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }"#;
const ROUNDS: usize = 50;
const LAUNCHES: u32 = 200;

fn time(launch: &mut dyn FnMut()) -> Duration {
    let start = Instant::now();
    (0..LAUNCHES).for_each(|_| launch());
    start.elapsed() / LAUNCHES
}

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Gpu::new();
    if !gpu.is_simulator() {
        println!("a launch through the simulator's driver: needs GPUTEST_DEVICE=sim");
        return Ok(());
    }
    let kernels = gpu.compile(Source::inline(KERNEL));
    let (x, mut y) = (gpu.zeros::<f32>(N), gpu.zeros::<f32>(N));
    let mut ours = || launch!(kernels, twice<<<1, N>>>(&x, &mut y));

    println!("a launch of {N} threads, as the best of {ROUNDS} rounds:");
    // On a stream of its own, cudarc also waits for and records events for each argument.
    for (name, has_own_stream) in [("the default stream", false), ("a new stream", true)] {
        for live in [2, 5000] {
            let context = CudaContext::new(0)?;
            let stream = if has_own_stream {
                context.new_stream()?
            } else {
                context.default_stream()
            };
            let twice = context
                .load_module(Ptx::from_src(kernels.ptx()))?
                .load_function("twice")?;
            let slices: Result<Vec<_>, _> =
                (0..live).map(|_| stream.alloc_zeros::<f32>(N)).collect();
            let [x, .., y] = &mut slices?[..] else {
                unreachable!("there are at least two")
            };
            let config = LaunchConfig {
                block_dim: (N as u32, 1, 1),
                ..LaunchConfig::for_num_elems(1)
            };
            let mut theirs = || {
                drop(
                    // SAFETY: these are the kernel's parameters, with a value for each thread.
                    unsafe {
                        stream
                            .launch_builder(&twice)
                            .arg(&*x)
                            .arg(&mut *y)
                            .launch(config)
                    }
                    .unwrap(),
                )
            };

            let mut best = [Duration::MAX; 2];
            for _ in 0..ROUNDS {
                best = [best[0].min(time(&mut ours)), best[1].min(time(&mut theirs))];
            }
            let [ours, theirs] = best;
            println!(
                "  on {name}, with {live} allocations: cudarc {theirs:.1?}, launch! {ours:.1?}: {:.2} times",
                theirs.div_duration_f64(ours)
            );
        }
    }
    Ok(())
}
