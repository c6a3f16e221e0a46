//! Times `gputest::reference`'s causal attention, beside ndarray's own matrix products for the same heads.

use std::hint::black_box;
use std::time::Instant;

use gputest::prelude::*;
use gputest::reference::{Mask, attention};

fn seconds<T>(work: impl Fn() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    let gpu = Gpu::simulator();
    let [q, k, v] = [(); 3].map(|()| gpu.rng().uniform_array::<f16, _>([4, 1024, 128], -1..1));
    let ours = seconds(|| attention(&q, &k, &v, Mask::Causal));

    let [q, k, v] = [q, k, v].map(|array| array.mapv(f64::from));
    let heads = || q.outer_iter().zip(k.outer_iter()).zip(v.outer_iter());
    let products = seconds(|| Vec::from_iter(heads().map(|((q, k), v)| q.dot(&k.t()).dot(&v))));
    println!(
        "causal attention, 4 heads of 1,024 × 128: {ours:.2} s, which is {:.0} times as fast as ndarray's two products alone",
        products / ours
    );
}
