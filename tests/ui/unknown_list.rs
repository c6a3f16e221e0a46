use gputest::prelude::*;

#[gpu_typed_test(..Halfs)]
fn types<T>() {}

fn main() {}
