use gputest::prelude::*;

#[gpu_test(retries = 3)]
fn flaky() {}

fn main() {}
