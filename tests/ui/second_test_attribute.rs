use gputest::prelude::*;

#[gpu_test]
#[test]
fn twice() {}

fn main() {}
