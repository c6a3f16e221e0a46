//! Faults that only some size or some data show. Each sweep names only ranges and patterns, and must
//! fail the fault and pass its twin.

use gputest::ndarray::{Array1, Axis, arr0};
use gputest::prelude::*;
use gputest::reference::{self, Reduction};

use crate::child::{assert_prints, own_tests};

const PATH: &str = "tests/sweeps/awkward.cu";

fn kernels(gpu: &Gpu, faulty: bool) -> Module {
    gpu.compile(Source::file(PATH).define("FAULTY", faulty))
}

macro_rules! faults {
    ($(#[$($sweeps:tt)*] fn $name:ident($($parameters:tt)*) $body:block)*) => {
        const FAULTS: usize = [$(stringify!($name)),*].len();
        $(
            #[gpu_test(faulty = [false, true], known_issue(faulty = true, "the sweep finds it"), $($sweeps)*)]
            fn $name($($parameters)*) $body
        )*
    };
}

/// Runs a kernel of one warp, which gives `len` values.
fn in_one_warp(gpu: &Gpu, faulty: bool, kernel: &str, x: &Array1<f32>, len: usize) -> Buffer<f32> {
    let mut y = gpu.output::<f32>(len);
    launch!(kernels(gpu, faulty), {kernel}<<<1, 32>>>(&gpu.upload_array(x), &mut y, x.len() as i32));
    y
}

faults! {
    #[n = sweep(1..=5000)]
    fn a_tail(gpu: &Gpu, faulty: bool, n: usize) {
        let (x, mut y) = (gpu.random::<f32>(n, 1.0..2.0), gpu.output::<f32>(n));
        launch!(kernels(gpu, faulty), copy_with_a_tail<<<n.div_ceil(512), 128>>>(&x, &mut y, n as i32));
        unit_check!(y, x);
    }

    #[n = sweep(1..=5000), offset = sweep(0..=16)]
    fn an_offset_pointer(gpu: &Gpu, faulty: bool, n: usize, offset: usize) {
        let (x, mut y) = (gpu.random::<f32>(offset + n, 1.0..2.0), gpu.output::<f32>(n));
        let x = x.slice(offset..);
        launch!(kernels(gpu, faulty), copy_from_an_offset<<<n.div_ceil(512), 128>>>(&x, &mut y, n as i32));
        unit_check!(y, x);
    }

    #[n = sweep(0..=5000)]
    fn more_than_a_block(gpu: &Gpu, faulty: bool, n: usize) {
        copy_in_one_block(gpu, faulty, n);
    }

    #[n = sweep(0..=5000), data = sweep(DataPattern::FINITE)]
    fn more_than_a_tile(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        unit_check!(in_one_warp(gpu, faulty, "copy_through_a_tile", &x, n), x);
    }

    #[rows = sweep(0..=70_000), columns = sweep(1..=4096)]
    fn more_rows_than_a_grid_has(gpu: &Gpu, faulty: bool, rows: usize, columns: usize) {
        let (x, mut y) = (gpu.random::<f32>(rows * columns, 1.0..2.0), gpu.output::<f32>(rows * columns));
        let grid = (1, rows.clamp(1, 65_535));
        launch!(kernels(gpu, faulty), copy_rows<<<grid, 32>>>(&x, &mut y, rows as i32, columns as i32));
        unit_check!(y, x);
    }

    #[n = sweep(0..=5000), data = sweep(DataPattern::FINITE)]
    fn no_elements(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        let want = reference::reduce(&x, Axis(0), Reduction::Max);
        unit_check!(in_one_warp(gpu, faulty, "max_of_nothing", &x, 1), want);
    }

    #[n = sweep(1..=5000), data = sweep(DataPattern::FINITE)]
    fn values_below_a_sentinel(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        let want = reference::reduce(&x, Axis(0), Reduction::Max);
        unit_check!(in_one_warp(gpu, faulty, "max_from_a_sentinel", &x, 1), want);
    }

    #[n = sweep(1..=5000), data = sweep(DataPattern::FINITE)]
    fn a_tied_maximum(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        unit_check!(in_one_warp(gpu, faulty, "first_of_the_greatest", &x, 1), reference::argmax(&x, Axis(0)));
    }

    #[n = sweep(0..=200), data = sweep(DataPattern::FINITE)]
    fn tied_keys(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        let mut want = x.to_vec();
        want.sort_by(f32::total_cmp);
        unit_check!(in_one_warp(gpu, faulty, "sort_by_rank", &x, n), want);
    }

    #[n = sweep(0..=5000), data = sweep(DataPattern::LOGITS)]
    fn large_logits(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        near_check!(in_one_warp(gpu, faulty, "softmax_without_a_shift", &x, n), reference::softmax(&x, Axis(0)));
    }

    #[n = sweep(0..=5000), data = sweep(DataPattern::LOGITS)]
    fn a_tile_of_minus_infinity(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array(n, data);
        near_check!(in_one_warp(gpu, faulty, "softmax_by_tiles", &x, n), reference::softmax(&x, Axis(0)));
    }

    #[n = sweep(1..=5000), data = sweep(DataPattern::FINITE)]
    fn a_small_spread_round_a_large_mean(gpu: &Gpu, faulty: bool, n: usize, data: DataPattern) {
        let x = gpu.rng().patterned_array::<f32, _>(n, data);
        let wide = x.mapv(f64::from);
        // Both of the kernel's sums have n terms, and are at most the mean square about the first value.
        let scale = (&wide - wide[0]).pow2().mean().unwrap();
        let atol = n as f64 * f32::EPS * scale + f64::from(f32::MIN_POSITIVE);
        near_check!(in_one_warp(gpu, faulty, "variance", &x, 1), arr0(wide.var(0.0)), atol = atol);
    }
}

fn copy_in_one_block(gpu: &Gpu, faulty: bool, n: usize) {
    let (x, mut y) = (gpu.random::<f32>(n, 1.0..2.0), gpu.output::<f32>(n));
    launch!(kernels(gpu, faulty), copy_in_one_block<<<1, 128>>>(&x, &mut y, n as i32));
    unit_check!(y, x);
}

#[gpu_test(n = sweep(0..=70_000))]
#[should_panic(expected = "the sweep fails with n = 129,")]
fn the_first_size_that_fails_is_reported(gpu: &Gpu, n: usize) {
    copy_in_one_block(gpu, true, n);
}

/// On a GPU this fault breaks the process, so each further trial needs one of its own.
#[gpu_test(n = sweep(1..=300), offset = sweep(0..=16))]
#[should_panic(expected = "the sweep fails with n = 4, offset = 1,")]
fn so_is_the_first_that_faults(gpu: &Gpu, n: usize, offset: usize) {
    let (x, mut y) = (gpu.zeros::<f32>(offset + n), gpu.output::<f32>(n));
    launch!(kernels(gpu, true), copy_from_an_offset<<<1, 128>>>(&x.slice(offset..), &mut y, n as i32));
}

#[test]
fn that_holds_under_twenty_seeds() {
    for seed in 1..=20 {
        let mut tests = own_tests("::faulty_");
        tests
            .arg("awkward::the_first_size")
            .env("GPUTEST_DEVICE", "sim");
        let passed = format!("ok. {} passed", 2 * FAULTS + 1);
        assert_prints(tests.env("GPUTEST_SEED", seed.to_string()), &[&passed]);
    }
}
