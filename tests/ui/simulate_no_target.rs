use gputest::prelude::*;

#[gpu_test(simulate())]
fn scale() {}

fn main() {}
