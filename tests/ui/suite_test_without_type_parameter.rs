use gputest::prelude::*;

#[typed_suite]
mod laws {
    #[gpu_test]
    fn holds() {}
}

instantiate_suite!(all, laws, [f32]);

fn main() {}
