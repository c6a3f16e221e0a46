//! The operations of a scan, their data and their references. The suite in OpenCL C shares them.

use std::ops::Add;

use gputest::prelude::*;

/// In the order of the kernels' enums.
#[derive(Clone, Copy)]
pub enum Op {
    Add,
    Max,
    Min,
}

/// Values that use the width of `T`, and whose sums are finite and exact in any order.
pub fn data<T: Element>(gpu: &Gpu, op: Op, n: usize) -> Vec<T> {
    let largest = T::round_from(f64::INFINITY).to_f64();
    match op {
        Op::Add if largest.is_infinite() => gpu.rng().small_integers(n, n),
        Op::Add => gpu
            .rng()
            .uniform(n, -largest / n as f64..largest / n as f64),
        Op::Max | Op::Min => gpu.rng().uniform(n, -2e19..2e19),
    }
}

pub fn reference<T: Element + Add<Output = T>>(op: Op, x: &[T]) -> Vec<T> {
    let combine = [T::add, T::max_nan, T::min_nan][op as usize];
    let mut y = x.to_vec();
    (1..y.len()).for_each(|i| y[i] = combine(y[i - 1], y[i]));
    y
}
