use gputest::prelude::*;

#[gpu_typed_test]
fn types<T>() {}

fn main() {}
