use gputest::prelude::*;

#[gpu_test(allow(races, "benign"))]
fn racy() {}

fn main() {}
