use gputest::prelude::*;

#[gpu_test]
fn owned(_gpu: Gpu) {}

fn main() {}
