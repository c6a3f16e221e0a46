use gputest::prelude::*;

#[gpu_test(known_issue(on = cpu, "wrong"))]
fn wrong() {}

fn main() {}
