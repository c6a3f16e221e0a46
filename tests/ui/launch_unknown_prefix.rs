use gputest::prelude::*;

pub fn run(_kernels: &Module) {
    launch!(_kernels, dependant fill<<<1, 32>>>());
}

fn main() {}
