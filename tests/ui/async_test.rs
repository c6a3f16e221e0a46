use gputest::prelude::*;

#[gpu_test]
async fn waits() {}

fn main() {}
