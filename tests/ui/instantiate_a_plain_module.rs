use gputest::prelude::*;

mod laws {}

instantiate_suite!(all, laws, [f32]);

fn main() {}
