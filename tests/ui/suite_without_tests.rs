use gputest::prelude::*;

#[typed_suite]
mod laws {}

fn main() {}
