use gputest::prelude::*;

#[gpu_typed_test(T = [1])]
fn types<T>() {}

fn main() {}
