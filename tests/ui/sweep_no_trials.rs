use gputest::prelude::*;

#[gpu_test(n = sweep(0..9), trials = 0)]
fn test(_n: usize) {}

fn main() {}
