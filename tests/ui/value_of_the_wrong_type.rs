use gputest::prelude::*;

#[gpu_typed_test(f32, f64, n = [1, "two"])]
fn sizes<T>(_n: usize) {}

fn main() {}
