use gputest::prelude::*;

#[gpu_typed_test(f32, f64)]
fn types() {}

fn main() {}
