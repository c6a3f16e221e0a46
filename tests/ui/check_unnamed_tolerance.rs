use gputest::prelude::*;

fn main() {
    near_check!([1.0f32], [1.0], 1e-3);
}
