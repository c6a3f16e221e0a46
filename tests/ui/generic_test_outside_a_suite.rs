use gputest::prelude::*;

#[gpu_test]
fn types<T>() {}

fn main() {}
