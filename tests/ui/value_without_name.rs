use gputest::prelude::*;

#[gpu_test(1)]
fn sizes(_n: usize) {}

fn main() {}
