use gputest::prelude::*;

#[gpu_test(known_issue(n = 3, "why"), n = sweep(0..9))]
fn test(_n: usize) {}

fn main() {}
