//! The ways to write a sweep, and the trials that each gives.

use std::collections::BTreeSet;
use std::sync::Mutex;

use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};

/// Tests that print each trial.
mod printing {
    use super::*;

    #[gpu_test(n = sweep(0..=100_000))]
    #[ignore]
    fn by_default(n: u32) {
        println!("\n> {n}");
    }

    #[gpu_test(n = sweep(-16..1000, step = 8, always = [3, 5000]), trials = 20)]
    #[ignore]
    fn stepped(n: i64) {
        println!("\n> {n}");
    }

    const SECOND_RUN: &str = "SWEEPS_SECOND_RUN";

    #[gpu_test(n = sweep(if std::env::var_os(SECOND_RUN).is_some() { 2..=4 } else { 1..=3 }))]
    #[ignore]
    fn drawing(gpu: &Gpu, n: u8) {
        let output = gpu.output::<u32>(1);
        println!(
            "\n> {n} {:?} {:?}",
            gpu.rng().uniform::<u32>(1, 0..u32::MAX),
            output.ptr()
        );
    }
}

fn trials(test: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let mut tests = own_tests(&format!("forms::printing::{test}"));
    tests
        .args(["--ignored", "--nocapture"])
        .env_remove("GPUTEST_TRIALS");
    tests
        .env("GPUTEST_DEVICE", "sim")
        .envs(variables.iter().copied());
    let text = assert_prints(&mut tests, &["ok. 1 passed"]);
    text.lines()
        .filter_map(|line| line.strip_prefix("> "))
        .map(str::to_owned)
        .collect()
}

#[test]
fn there_are_64_trials_unless_more_are_asked_for() {
    let count = |test, trials| self::trials(test, &[("GPUTEST_TRIALS", trials)]).len();
    assert_eq!(
        ["", "3", "500"].map(|trials| count("by_default", trials)),
        [64, 64, 500]
    );
    assert_eq!(["", "30"].map(|trials| count("stepped", trials)), [20, 30]);
    let mut tests = own_tests("forms::printing::stepped");
    assert_prints(
        tests.arg("--ignored").env("GPUTEST_TRIALS", "0"),
        &["GPUTEST_TRIALS is `0`"],
    );
}

#[test]
fn a_step_counts_from_the_start_and_always_may_leave_it() {
    let values: Vec<i64> = trials("stepped", &[])
        .iter()
        .map(|n| n.parse().unwrap())
        .collect();
    let (stepped, others): (Vec<_>, Vec<_>) = values
        .iter()
        .partition(|n| (-16..1000).contains(*n) && *n % 8 == 0);
    assert_eq!(others, [&3, &5000]);
    assert!([-16, 0, 32, 992].iter().all(|n| stepped.contains(&n)));
    assert!(values.is_sorted_by_key(|n| n.abs()));
}

#[test]
fn data_and_addresses_depend_on_the_seed_and_the_values_but_not_on_other_trials() {
    let first = trials("drawing", &[]);
    assert_eq!(
        first[1..],
        trials("drawing", &[("SWEEPS_SECOND_RUN", "1")])[..2]
    );
    let reseeded = trials("drawing", &[("GPUTEST_SEED", "1")]);
    let drawn = first
        .iter()
        .chain(&reseeded)
        .map(|line| line.split(' ').nth(1));
    assert_eq!(drawn.collect::<BTreeSet<_>>().len(), 6);
}

#[derive(Clone, Debug, PartialEq)]
enum Order {
    Rows,
    Columns(String),
}

#[gpu_test(order = sweep([Order::Rows, Order::Columns("padded".to_owned())]), trials = 1)]
#[should_panic(expected = "order = Columns(\"padded\")")]
fn every_listed_value_is_tried(order: Order) {
    assert_eq!(order, Order::Rows);
}

#[gpu_typed_test(f16, i8, BLOCK = [4, 8], n = sweep(BLOCK..=3 * BLOCK, step = BLOCK), x = sweep(special_values::<T>()))]
fn values_may_use_the_generic_parameters<T: Element, const BLOCK: usize>(n: usize, x: T) {
    assert!([1, 2, 3].map(|blocks| blocks * BLOCK).contains(&n));
    assert!(x.is_nan() || special_values::<T>().contains(&x));
}

#[gpu_test(trials = [1, 2])]
fn a_list_called_trials_is_an_axis(trials: usize) {
    assert!(trials < 3);
}

#[gpu_test(trials = sweep(5..7), trials = 1)]
fn and_so_is_a_sweep(trials: usize) {
    static SEEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    SEEN.lock().unwrap().push(trials);
    assert_eq!(*SEEN.lock().unwrap(), [5]);
}

#[typed_suite]
mod scaling {
    use gputest::prelude::*;

    #[gpu_test(n = sweep(1..=600), data = sweep(DataPattern::FINITE), trials = 16)]
    fn halves<T: Element>(gpu: &Gpu, n: usize, data: DataPattern) -> Result<(), Error> {
        let x: Vec<T> = gpu.rng().patterned(n, data);
        let want: Vec<f64> = x.iter().map(|value| value.to_f64() / 2.0).collect();
        let (x, mut y) = (gpu.upload(&x), gpu.output::<T>(n));
        let kernels = gpu.compile("kernels/scale.cu");
        try_launch!(kernels, scale<T><<<n.div_ceil(256), 256>>>(0.5_f32, &x, &mut y, n as i32))?;
        verify(&y, &want, Tolerance::ulps(0)).result()
    }
}

instantiate_suite!(swept, scaling, [f16, bf16, f32]);
