use gputest::prelude::*;

#[gpu_test(allow(race, test = "other", "why"))]
fn test() {}

fn main() {}
