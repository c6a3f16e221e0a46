use gputest::prelude::*;

#[gpu_test(n = sweep(4..=-4))]
fn test(_n: i32) {}

fn main() {}
