use gputest::prelude::*;

#[gpu_test(simulate(sm_75), requires_gpu)]
fn scale() {}

fn main() {}
