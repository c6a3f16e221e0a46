use gputest::prelude::*;

#[gpu_test(n = [1], n = [2])]
fn sizes(_n: usize) {}

fn main() {}
