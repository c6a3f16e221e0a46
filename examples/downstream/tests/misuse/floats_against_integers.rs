use gputest::prelude::*;

fn main() {
    unit_check!(Gpu::new().zeros::<f16>(2), [0i32, 0]);
}
