use gputest::prelude::*;

#[gpu_typed_test(N = sweep(1..9))]
fn test<const N: usize>() {}

fn main() {}
