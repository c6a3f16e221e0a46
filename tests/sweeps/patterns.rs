//! What each `DataPattern` gives.

use std::fmt::Write;

use DataPattern::*;
use gputest::prelude::*;

const N: usize = 2000;

fn values<T: Element>(gpu: &Gpu, n: usize, pattern: DataPattern) -> Vec<f64> {
    gpu.rng()
        .patterned::<T>(n, pattern)
        .into_iter()
        .map(T::to_f64)
        .collect()
}

fn distinct(mut values: Vec<f64>) -> usize {
    values.sort_by(f64::total_cmp);
    values.dedup();
    values.len()
}

#[gpu_typed_test(floats, f8e4m3, f8e5m2, ints)]
fn each_has_its_shape<T: Element>(gpu: &Gpu) {
    let draw = |pattern| values::<T>(gpu, N, pattern);
    for &pattern in DataPattern::FINITE {
        assert!(
            draw(pattern).iter().all(|value| value.is_finite()),
            "{pattern:?}"
        );
        assert_eq!([0, 1].map(|n| values::<T>(gpu, n, pattern).len()), [0, 1]);
    }
    assert!(distinct(draw(Uniform)) > 30 && distinct(draw(Normal)) > 30);
    assert_eq!([FewDistinct, Constant].map(draw).map(distinct), [4, 1]);
    assert!(draw(Sorted).is_sorted() && draw(Reversed).iter().rev().is_sorted());
    assert!(distinct(draw(Sorted)) > 30);
    let others = draw(MostlyZeros)
        .iter()
        .filter(|&&value| value != 0.0)
        .count();
    assert!((N / 32..N / 8).contains(&others), "{others}");
    assert!(values::<T>(gpu, 1, Outliers)[0].abs() >= 96.0 || T::round_from(-1.0).to_f64() == 0.0);
    assert!(draw(Tiny).iter().all(|value| value.abs() <= 2.0));
    for pattern in [LargePositive, LargeNegative] {
        let drawn = gpu.rng().patterned::<T>(N, pattern);
        assert!(drawn.iter().any(|value| *value != drawn[0]));
        assert!(
            drawn
                .iter()
                .all(|value| (value.to_f64() / drawn[0].to_f64() - 1.0).abs() < 0.5)
        );
    }
}

#[gpu_test]
fn f32_goes_from_subnormals_to_past_1e5_of_each_sign(gpu: &Gpu) {
    assert!(
        gpu.rng()
            .patterned::<f32>(N, Tiny)
            .iter()
            .any(|value| value.is_subnormal())
    );
    assert!(
        values::<f32>(gpu, N, LargePositive)
            .iter()
            .all(|&value| value > 1e5)
    );
    assert!(
        values::<f32>(gpu, N, LargeNegative)
            .iter()
            .all(|&value| value < -1e5)
    );
}

#[gpu_typed_test(floats, f8e5m2, n = sweep(1..=5000))]
fn a_mask_covers_the_first_half_and_leaves_a_value<T: Element>(gpu: &Gpu, n: usize) {
    let masked = values::<T>(gpu, n, Masked);
    assert!(
        masked[..n / 2]
            .iter()
            .all(|&value| value == f64::NEG_INFINITY)
    );
    assert!(masked[n / 2].is_finite());
    assert!(n < 1030 || masked[n / 2..].contains(&f64::NEG_INFINITY));
}

/// Users store these values, so the snapshot may grow and never change.
#[test]
fn a_seed_gives_the_same_values_in_every_release() {
    let mut tests = crate::child::own_tests("patterns::pinned");
    tests
        .args(["--ignored", "--nocapture"])
        .env_remove("GPUTEST_SEED");
    let text = crate::child::assert_prints(&mut tests, &["ok. 1 passed"]);
    let lines: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("> "))
        .collect();
    insta::assert_snapshot!(lines.join("\n"));
}

#[gpu_test(data = sweep(DataPattern::LOGITS))]
#[ignore = "the test above reads what it prints"]
fn pinned(gpu: &Gpu, data: DataPattern) {
    /// A hash of every bit.
    fn digest<T: Element>(gpu: &Gpu, data: DataPattern) -> u32 {
        let drawn = gpu.rng().patterned::<T>(N, data);
        let bytes: &[u8] = bytemuck::cast_slice(&drawn);
        bytes.iter().fold(0, |hash: u32, &byte| {
            hash.wrapping_mul(16_777_619) ^ u32::from(byte)
        })
    }
    let mut line = format!("{data:?} {:?}", gpu.rng().patterned::<f32>(3, data));
    macro_rules! each {
        ($($type:ty),*) => {$(write!(line, " {:08x}", digest::<$type>(gpu, data)).unwrap();)*};
    }
    each!(
        f64, f32, f16, bf16, f8e4m3, f8e5m2, i8, u8, i16, u16, i32, u32, i64, u64
    );
    println!("\n> {line}");
}
