use gputest::prelude::*;

#[gpu_test(simulate(sm_75), target = [1])]
fn scale(target: u8) {}

fn main() {}
