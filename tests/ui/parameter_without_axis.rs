use gputest::prelude::*;

#[gpu_test(m = [1])]
fn sizes(_m: usize, _n: usize) {}

fn main() {}
