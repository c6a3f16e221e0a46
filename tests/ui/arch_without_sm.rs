use gputest::prelude::*;

#[gpu_test(arch = 90)]
fn scale() {}

fn main() {}
