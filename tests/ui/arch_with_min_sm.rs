use gputest::prelude::*;

#[gpu_test(min_sm = 80, arch = sm_90a)]
fn scale() {}

fn main() {}
