use gputest::prelude::*;

#[gpu_test(n = sweep(1..))]
fn test(_n: usize) {}

fn main() {}
