use gputest::prelude::*;

#[gpu_typed_test(f32, require_gpu)]
fn hardware<T>() {}

fn main() {}
