//! The same operations from HIP source.

use gputest::prelude::*;

use super::op::Op::{self, *};
use super::{Halves, operands};
use crate::assert_rejects;

const FILE: &str = "kernels/half_arithmetic.hip";

#[gpu_typed_test(
    ..Halves,
    LANES = [1, 2],
    op = [
        Add, Sub, Mul, Div, Floor, Trunc, Ceil, Rint, Sin, Cos, Exp, Exp2, Log2, Log, Log10, Sqrt, Neg, Rcp,
        Abs, Min, Max, MinNan, MaxNan,
    ],
)]
fn an_operation_is_accurate<T: Element, const LANES: usize>(gpu: &Gpu, op: Op) {
    let (a, b) = operands::<T>(gpu);
    near_check!(
        op.run_from::<T, LANES>(FILE, gpu, &a, &b),
        op.reference(&a, &b),
        ulps = op.ulps()
    );
}

#[gpu_test]
fn rejects_a_product_that_is_rounded_towards_zero(gpu: &Gpu) {
    let a: Vec<f16> = gpu.rng().uniform(256, 2.0..10.0);
    let b: Vec<f16> = gpu.rng().uniform(256, 2.0..10.0);
    let mut out = gpu.output::<f16>(256);
    launch!(gpu.compile(FILE), product_towards_zero<<<1, 256>>>(&gpu.upload(&a), &gpu.upload(&b), &mut out));

    near_check!(out, Mul.reference(&a, &b), ulps = 1);
    assert_rejects(&["ULP"], || {
        near_check!(out, Mul.reference(&a, &b), ulps = 0)
    });
}
