use gputest::prelude::*;

#[gpu_test((m, n) = [(1, 2), (3)])]
fn sizes(_m: usize, _n: usize) {}

fn main() {}
