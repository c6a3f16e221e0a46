use gputest::prelude::*;

#[derive(Clone, Copy, DeviceValue)]
struct Pair(u8, f32);

fn main() {}
