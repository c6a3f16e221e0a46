use gputest::prelude::*;

#[gpu_typed_test(f32, i64, ignore(T = i64))]
fn types<T>() {}

fn main() {}
