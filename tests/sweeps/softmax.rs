//! A right kernel passes a sweep of wide ranges and every pattern, with no warning.

use gputest::ndarray::Axis;
use gputest::prelude::*;
use gputest::reference;

#[gpu_typed_test(
    f16,
    f32,
    rows = sweep(0..=70_000),
    columns = sweep(1..=4096),
    data = sweep(DataPattern::LOGITS),
    deny(warnings)
)]
fn of_each_row<T: Element>(gpu: &Gpu, rows: usize, columns: usize, data: DataPattern) {
    let x = gpu.rng().patterned_array::<T, _>([rows, columns], data);
    let mut y = gpu.output::<T>(x.len());
    if rows > 0 {
        let kernels = gpu.compile("kernels/softmax.cu");
        launch!(kernels, softmax<T><<<rows, 32>>>(&gpu.upload_array(&x), &mut y, columns as i32));
    }
    near_check!(y, reference::softmax(&x, Axis(1)));
}
