use gputest::prelude::*;

struct Tile;

#[gpu_typed_test(f32, Tile, n = [1, 2])]
fn types<T: Copy>(_n: usize) {}

fn main() {}
