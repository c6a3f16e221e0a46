use gputest::prelude::*;

#[gpu_test(allow(step_budget, "slow"))]
fn slow() {}

fn main() {}
