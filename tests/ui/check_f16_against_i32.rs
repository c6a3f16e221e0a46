use gputest::prelude::*;

fn main() {
    let (actual, expected) = (vec![f16::ONE], vec![1i32]);
    unit_check!(actual, expected);
}
