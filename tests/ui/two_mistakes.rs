use gputest::prelude::*;

#[gpu_test(min_sm = 9.0, n = [])]
fn sizes(_n: usize) {}

fn main() {}
