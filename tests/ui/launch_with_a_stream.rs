use gputest::prelude::*;

pub fn run(_kernels: &Module) {
    launch!(_kernels, fill<<<1, 32, 0, 0>>>());
}

fn main() {}
