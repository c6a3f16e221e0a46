use gputest::prelude::*;

#[gpu_typed_test(T = sweep([f16, f32]))]
fn test<T>() {}

fn main() {}
