//! A whole swept test, with its reference.

use gputest::prelude::*;
use gputest::reference::{Mask, attention};

#[gpu_typed_test(f16, bf16, f32, length = sweep(1..=70), group = sweep(1..=3), trials = 24)]
fn causal<T: Element>(gpu: &Gpu, length: usize, group: usize) {
    let draw = |heads| gpu.rng().uniform_array::<T, _>([heads, length, 32], -1..1);
    let (q, k, v) = (draw(2 * group), draw(2), draw(2));
    let want = attention(&q, &k, &v, Mask::Causal);

    let [q, k, v] = [q, k, v].map(|array| gpu.upload_array(&array));
    let mut out = gpu.output::<T>(want.len());
    let kernels = gpu.compile("tests/sweeps/attention.cu");
    launch!(kernels, attention<T><<<(length, 2 * group), 32>>>(&q, &k, &v, &mut out, group as i32));

    near_check!(out, want);
}
