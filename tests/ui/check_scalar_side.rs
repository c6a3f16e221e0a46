use gputest::prelude::*;

fn main() {
    unit_check!([1.0f32], 1.0f32);
}
