use gputest::prelude::*;

#[gpu_test(simulate(sm_75), ignore(target = sm_80, "slow"))]
fn scale() {}

fn main() {}
