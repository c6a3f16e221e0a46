use gputest::prelude::*;

#[gpu_test(trials = 4)]
fn test() {}

fn main() {}
