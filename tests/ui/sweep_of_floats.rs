use gputest::prelude::*;

#[gpu_test(x = sweep(0.0..1.0))]
fn test(x: f32) {
    let _ = x;
}

fn main() {}
