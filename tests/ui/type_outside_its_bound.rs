use gputest::prelude::*;

#[gpu_typed_test(f32, String, n = [1, 2])]
fn types<T: Copy>(_n: usize) {}

fn main() {}
