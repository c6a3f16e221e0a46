use gputest::prelude::*;

#[gpu_typed_test(A = ints, B = ints, C = ints, n = [1, 2, 3, 4, 5, 6, 7, 8, 9])]
fn sweep<A, B, C>(_n: usize) {}

fn main() {}
