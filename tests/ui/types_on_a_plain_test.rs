use gputest::prelude::*;

#[gpu_test(f32, f64)]
fn types<T>() {}

fn main() {}
