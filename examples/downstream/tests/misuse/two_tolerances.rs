use gputest::prelude::*;

fn main() {
    near_check!(Gpu::new().zeros::<f16>(2), [0.0, 0.0], atol = 1e-3, ulps = 2);
}
