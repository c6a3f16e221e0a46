use gputest::prelude::*;

#[gpu_test(n = sweep([]))]
fn test(_n: usize) {}

fn main() {}
