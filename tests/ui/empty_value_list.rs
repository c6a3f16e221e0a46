use gputest::prelude::*;

#[gpu_test(n = [])]
fn sizes(_n: usize) {}

fn main() {}
