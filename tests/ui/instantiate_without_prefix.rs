use gputest::prelude::*;

instantiate_suite!(laws, [f32]);

fn main() {}
