use gputest::prelude::*;

#[gpu_typed_test(floats, f32)]
fn types<T>() {}

fn main() {}
