use gputest::prelude::*;

#[gpu_test((m, n) = [(1, 1), (2, 2)], known_issue(m = 1, n = 2, "ragged"))]
fn sizes(_m: usize, _n: usize) {}

fn main() {}
