use gputest::prelude::*;

#[gpu_test(allow(race))]
fn racy() {}

fn main() {}
