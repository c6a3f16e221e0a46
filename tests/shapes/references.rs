//! Each reference against PyTorch 2.11's results in f64, which pytorch.py saved.

use gputest::ndarray::{Array, Array1, ArrayD, Axis, Dimension, array};
use gputest::prelude::*;
use gputest::reference::*;

fn saved<T: Element + gputest::Loadable>(name: &str) -> ArrayD<T> {
    load_npz("tests/shapes/pytorch.npz", name).into_array()
}

fn input(name: &str) -> ArrayD<f64> {
    saved(name)
}

fn vector(name: &str) -> Array1<f64> {
    input(name).into_dimensionality().unwrap()
}

/// The two differ only in the order of a few dozen operations in f64.
#[track_caller]
fn assert_gives<D: Dimension>(ours: Array<f64, D>, name: &str) {
    near_check!(ours, input(name), atol = 1e-14, rtol = 1e-13, "{name}");
}

#[test]
fn products_broadcast() {
    assert_gives(matmul(&input("a"), &input("b")), "ab");
    assert_gives(matmul(&input("a"), &input("shared")), "a_shared");
}

#[test]
fn softmax_takes_any_axis_and_minus_infinity() {
    assert_gives(softmax(&input("logits"), Axis(1)), "softmax_1");
    assert_gives(softmax(&input("logits"), Axis(2)), "softmax_2");
}

#[test]
fn norms() {
    assert_gives(
        layer_norm(&input("x"), &vector("weight"), &vector("bias"), 1e-5),
        "layer_norm",
    );
    assert_gives(rms_norm(&input("x"), &vector("weight"), 1e-3), "rms_norm");
}

#[test]
fn attention_with_grouped_heads_and_each_mask() {
    let [q, k, v] = ["q", "k", "v"].map(input);
    assert_gives(attention(&q, &k, &v, Mask::None), "unmasked");
    assert_gives(attention(&q, &k, &v, Mask::Causal), "causal");
    assert_gives(
        attention(&q, &k, &v, Mask::CausalFromEnd),
        "causal_from_end",
    );
}

#[test]
fn convolutions() {
    let image = input("image");
    assert_gives(
        conv2d(&image, &input("filters"), [1, 1], [0, 0], [1, 1]),
        "conv",
    );
    assert_gives(
        conv2d(&image, &input("halves"), [2, 3], [2, 1], [1, 2]),
        "grouped_conv",
    );
}

#[test]
fn reductions_and_scans_with_ties_and_a_nan() {
    let terms = input("terms");
    let reductions = [
        Reduction::Sum,
        Reduction::Product,
        Reduction::Min,
        Reduction::Max,
    ];
    for reduction in reductions {
        let name = format!("{reduction:?}").to_lowercase();
        assert_gives(reduce(&terms, Axis(1), reduction), &name);
        assert_gives(
            inclusive_scan(&terms, Axis(1), reduction),
            &format!("scan_{name}"),
        );
        let exclusive = exclusive_scan(&terms, Axis(1), reduction);
        let (first, rest) = exclusive.view().split_at(Axis(1), 1);
        let nothing = terms.view().split_at(Axis(1), 0).0;
        unit_check!(
            rest,
            input(&format!("scan_{name}")).view().split_at(Axis(1), 4).0
        );
        assert_eq!(
            first.remove_axis(Axis(1)),
            reduce(&nothing, Axis(1), reduction)
        );
    }
    unit_check!(saved::<i64>("argmax"), argmax(&terms, Axis(1)));
}

#[test]
fn a_scan_of_integers_starts_from_their_limit() {
    unit_check!(
        [i32::MIN, 3, 5],
        exclusive_scan(&array![3, 5, 4], Axis(0), Reduction::Max)
    );
}

#[test]
fn inputs_may_have_any_type_and_strides() {
    let a = array![[1_i8, 2], [3, 4]];
    assert_eq!(
        matmul(&a.t(), &a.mapv(f16::from)),
        array![[10.0, 14.0], [14.0, 20.0]]
    );
}

#[gpu_test(m = sweep(0..=2), k = sweep(0..=2), n = sweep(0..=2))]
fn any_extent_may_be_zero(m: usize, k: usize, n: usize) {
    let ones = |rows, columns| Array::<f32, _>::ones([rows, columns]);
    assert_eq!(
        matmul(&ones(m, k), &ones(k, n)),
        Array::from_elem([m, n], k as f64)
    );
    assert_eq!(
        softmax(&ones(m, k), Axis(1)),
        Array::from_elem([m, k], 1.0 / k as f64)
    );
    assert_eq!(
        reduce(&ones(m, k), Axis(0), Reduction::Sum),
        Array::from_elem(k, m as f64)
    );
    assert_eq!(
        rms_norm(&ones(m, k), &Array::<f32, _>::ones(k), 0.0),
        Array::from_elem([m, k], 1.0)
    );
    let attended = attention(&ones(m, 1), &ones(k, 1), &ones(k, n), Mask::None);
    assert_eq!(attended, Array::from_elem([m, n], k.min(1) as f64));
}

macro_rules! refusals {
    ($($name:ident: $call:expr => $text:literal;)*) => {$(
        #[test]
        #[should_panic(expected = $text)]
        fn $name() {
            let _ = $call;
        }
    )*};
}

refusals! {
    inner_extents_must_agree: matmul(&input("b"), &input("a")) => "[3, 5, 4] and [2, 1, 3, 5]";
    batches_must_broadcast: matmul(&input("x"), &ArrayD::<f32>::ones(vec![3, 7, 1])) => "[2, 3, 7] and [3, 7, 1]";
    an_axis_must_exist: softmax(&input("x"), Axis(3)) => "[2, 3, 7] has no axis 3";
    a_weight_must_fit_a_row: rms_norm(&input("a"), &vector("weight"), 0.0) => "[7], and must be as the last axis of [2, 1, 3, 5]";
    groups_must_divide_heads: attention(&input("k"), &input("q"), &input("q"), Mask::None) => "[2, 2, 5, 6], [2, 4, 3, 6] and";
    channels_must_divide: conv2d(&input("halves"), &input("filters"), [1, 1], [0, 0], [1, 1]) => "[6, 2, 3, 2] cannot be convolved with filters of [3, 4, 2, 3]";
}
