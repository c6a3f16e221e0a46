use gputest::prelude::*;

#[gpu_typed_test(f32, f64, f32)]
fn types<T>() {}

fn main() {}
