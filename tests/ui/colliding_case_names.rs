use gputest::prelude::*;

#[gpu_test(path = ["a.cu", "a/cu"])]
fn files(_path: &str) {}

fn main() {}
