use gputest::prelude::*;

#[gpu_test(ignore(on = sim, "slow"))]
fn slow() {}

fn main() {}
