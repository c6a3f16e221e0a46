use gputest::prelude::*;

pub fn run(_kernels: &Module) {
    launch!(_kernels, fill<<<2, 32, cluster = 2, 0>>>());
}

fn main() {}
