use gputest::prelude::*;

pub fn run(_kernels: &Module) {
    launch!(_kernels, fill<<<1, 32>>>(&vec![0.0f32; 32]));
}

fn main() {}
