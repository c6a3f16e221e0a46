use gputest::prelude::*;

#[gpu_test(n = [1000, 1_000])]
fn sizes(_n: usize) {}

fn main() {}
