use gputest::prelude::*;

pub fn run(_kernels: &Module) {
    launch!(_kernels, fill<<<32>>>());
}

fn main() {}
