use gputest::prelude::*;

#[gpu_test(n = sweep(4..4))]
fn test(_n: usize) {}

fn main() {}
