use gputest::prelude::*;

#[gpu_typed_test(n = [1])]
fn sizes(_n: usize) {}

fn main() {}
