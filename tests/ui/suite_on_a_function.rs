use gputest::prelude::*;

#[typed_suite]
pub fn laws() {}

fn main() {}
