use gputest::prelude::*;

fn main() {
    norm_check!([1.0f32], [1.0], max = 1e-3, norm = two);
}
