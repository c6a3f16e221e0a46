use gputest::prelude::*;

#[gpu_test(min_sm = 80, min_sm = 90)]
fn newer() {}

fn main() {}
