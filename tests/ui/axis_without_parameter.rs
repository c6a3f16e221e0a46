use gputest::prelude::*;

#[gpu_test(m = [1])]
fn sizes(_n: usize) {}

fn main() {}
