use gputest::prelude::*;

fn main() {
    norm_check!([1.0f32], [1.0]);
}
