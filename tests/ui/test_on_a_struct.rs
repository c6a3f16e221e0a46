use gputest::prelude::*;

#[gpu_test]
pub struct Tile;

fn main() {}
