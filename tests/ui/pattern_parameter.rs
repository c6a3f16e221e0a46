use gputest::prelude::*;

#[gpu_test((m, n) = [(1, 2)])]
fn sizes((_m, _n): (usize, usize)) {}

fn main() {}
