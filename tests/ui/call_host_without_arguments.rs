use gputest::prelude::*;

pub fn run(_ops: &Module) {
    call_host!(_ops, fill);
}

fn main() {}
