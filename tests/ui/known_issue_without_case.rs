use gputest::prelude::*;

#[gpu_typed_test(f32, i32, known_issue(T = i64, "overflows"))]
fn types<T>() {}

fn main() {}
