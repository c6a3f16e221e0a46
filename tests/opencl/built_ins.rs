//! The built-in functions that gputest supplies.

use std::ops::Add;
use std::process::Command;

use gputest::prelude::*;

use crate::scans::op::{Op, data, reference};
use crate::{assert_refused, typed};

const FILE: &str = "tests/opencl/built_ins.cl";
const COLLECTIVES: &str = "tests/opencl/collectives.cl";

#[gpu_typed_test(u8, u16, i32, u64, f16, f32, f64, op = [Op::Add, Op::Max, Op::Min], group = ["sub_group", "work_group"])]
fn a_ragged_group_is_scanned_and_reduced<T: Element + Add<Output = T>>(
    gpu: &Gpu,
    op: Op,
    group: &str,
) {
    let x = data::<T>(gpu, op, 75);
    let mut y = gpu.output::<T>(3 * 75);
    let name = format!("{group}_scans");
    launch!(gpu.compile(typed::<T>(COLLECTIVES)), {&name}<<<1, (25, 3)>>>(op as i32, &gpu.upload(&x), &mut y));

    let identity = T::round_from([0.0, f64::NEG_INFINITY, f64::INFINITY][op as usize]);
    let [mut inclusive, mut exclusive, mut reduced] = [(); 3].map(|()| Vec::new());
    for part in x.chunks(if group == "sub_group" { 32 } else { 75 }) {
        let scanned = reference(op, part);
        let (&total, earlier) = scanned.split_last().unwrap();
        exclusive.extend([&[identity], earlier].concat());
        reduced.extend(vec![total; part.len()]);
        inclusive.extend(scanned);
    }
    near_check!(
        y,
        [inclusive, exclusive, reduced].concat(),
        tolerance = Tolerance::exact()
    );
}

#[gpu_typed_test(i8, f16, i32, f64)]
fn work_items_exchange_values_and_vote<T: Element>(gpu: &Gpu) {
    let element = |i: u32| T::round_from(i.into());
    let mut y = gpu.output::<T>(640);
    let x = gpu.upload(&Vec::from_iter((0..64).map(element)));
    launch!(gpu.compile(typed::<T>(COLLECTIVES)), exchanges<<<1, 64>>>(&x, &mut y));

    let of_item = |i: u32| {
        let (first, lane) = (i / 32 * 32, i % 32);
        let up = if lane >= 2 { i - 2 } else { i };
        let down = if lane < 30 { i + 2 } else { i };
        [
            first + 3,
            first + 31 - lane,
            i ^ 5,
            up,
            down,
            40,
            i / 32,
            1 - i / 32,
            1,
            0,
        ]
    };
    unit_check!(y, Vec::from_iter((0..64).flat_map(of_item).map(element)));
}

#[gpu_test]
fn a_work_item_knows_its_place(gpu: &Gpu) {
    let kernels = gpu.compile(FILE);
    let mut y = gpu.output::<u64>(11);
    launch!(kernels, last_work_item<<<(2, 1, 3), (10, 7)>>>(&mut y));
    assert_eq!(y.to_vec(), [3, 0, 419, 69, 7, 1, 3, 2, 5, 6, 32]);
    launch!(kernels, last_work_item<<<2, 64>>>(&mut y));
    assert_eq!(y.to_vec(), [1, 0, 127, 63, 1, 1, 2, 1, 31, 32, 32]);
}

#[gpu_test]
fn a_sub_groups_barrier_orders_its_accesses(gpu: &Gpu) {
    let mut y = gpu.output::<i32>(30);
    launch!(gpu.compile(FILE), neighbours<<<1, 30>>>(&mut y, 1));
    unit_check!(y, Vec::from_iter((0..30).map(|i| i ^ 1)));

    let gpu = Gpu::simulator();
    let launch =
        try_launch!(gpu.compile(FILE), neighbours<<<1, 30>>>(&mut gpu.output::<i32>(30), 0));
    assert_refused(launch, ErrorKind::Fault(FindingKind::Race), &["`staged`"]);
}

#[gpu_test]
fn c11_atomics_update(gpu: &Gpu) {
    let mut y = gpu.upload(&[0i64, 0, 0, 0, 0, 0, -1]);
    let mut sum = gpu.zeros::<f32>(1);
    launch!(gpu.compile(FILE), updates<<<2, 40>>>(&mut y, &mut sum));
    assert_eq!(
        y.to_vec(),
        [
            80 * 40,
            -79 * 40,
            -79,
            79 << 32,
            (1 << 40) - 1,
            80,
            -1 << 40
        ]
    );
    unit_check!(sum, [40.0]);
}

fn hand_over(gpu: &Gpu, order: i32, scope: i32) -> Result<Vec<i32>, Error> {
    let (mut parts, mut done, mut y) = (
        gpu.zeros::<i32>(3),
        gpu.zeros::<u32>(1),
        gpu.output::<i32>(1),
    );
    try_launch!(gpu.compile(FILE), hand_over<<<3, 1>>>(&mut parts, &mut done, &mut y, order, scope))?;
    Ok(y.to_vec())
}

#[gpu_test]
fn an_atomic_hands_data_over_only_with_an_order_and_the_devices_scope(gpu: &Gpu) {
    for order in [1, 2] {
        assert_eq!(hand_over(gpu, order, 1).unwrap(), [6]);
    }
    for (order, scope) in [(0, 1), (1, 0)] {
        let outcome = hand_over(&Gpu::simulator(), order, scope);
        assert_refused(
            outcome,
            ErrorKind::Fault(FindingKind::Race),
            &["built_ins.cl:4"],
        );
    }
}

#[gpu_test]
fn ctz_counts_up_to_the_width(gpu: &Gpu) {
    let mut y = gpu.output::<u32>(12);
    launch!(gpu.compile(FILE), trailing_zeros<<<1, 4>>>(&gpu.upload(&[0u32, 1, 0x180, 1 << 31]), &mut y));
    assert_eq!(y.to_vec(), [32, 8, 64, 0, 0, 8, 7, 7, 15, 31, 8, 39]);
}

#[gpu_test]
fn the_native_functions_are_close(gpu: &Gpu) {
    let x: Vec<f32> = gpu.rng().uniform(64, 0.2..0.8);
    let mut y = gpu.output::<f32>(8 * 64);
    launch!(gpu.compile(FILE), natives<<<1, 64>>>(&gpu.upload(&x), &mut y));

    let all = |a: f64| {
        [
            a.sin(),
            a.cos(),
            a.tan(),
            a.exp(),
            10f64.powf(a),
            a.ln(),
            a.log10(),
            a.powf(2.5),
        ]
    };
    near_check!(
        y,
        Vec::from_iter(x.iter().flat_map(|&a| all(a.into()))),
        atol = 0.0,
        rtol = 1e-5
    );
}

#[gpu_test]
fn functions_of_half_round_once(gpu: &Gpu) {
    let x: Vec<f16> = gpu.rng().uniform(64, 0.5..4.0);
    let mut y = gpu.output::<f16>(8 * 64);
    launch!(gpu.compile(FILE), halves<<<1, 64>>>(&gpu.upload(&x), &mut y));

    let second = x[1].to_f64();
    let all = |a: f64| {
        [
            a.exp(),
            a.sqrt(),
            a.powf(a),
            a * a + a,
            a,
            2.0 * a * a,
            (4.0 * a).round_ties_even(),
            a.max(second),
        ]
    };
    near_check!(
        y,
        Vec::from_iter(x.iter().flat_map(|a| all(a.to_f64()))),
        ulps = 1
    );
}

/// These read tables in constant memory.
#[gpu_test]
fn libclcs_own_functions_run(gpu: &Gpu) {
    let x: Vec<f64> = gpu.rng().uniform(64, 2.0..3.0);
    let mut y = gpu.output::<f64>(4 * 64);
    launch!(gpu.compile(FILE), from_libclc<<<1, 64>>>(&gpu.upload(&x), &mut y));

    let all = |&a: &f64| [a.sin(), a.ln(), a.ln(), a.powf(2.5)];
    near_check!(
        y,
        Vec::from_iter(x.iter().flat_map(all)),
        atol = 0.0,
        rtol = 2e-6
    );
}

#[gpu_test]
fn printf_gives_zero(gpu: &Gpu) {
    let mut status = gpu.output::<i32>(1);
    launch!(gpu.compile(FILE), print<<<1, 1>>>(&mut status));
    assert_eq!(status.to_vec(), [0]);
}

#[test]
fn printf_prints() {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args(["printf_gives_zero", "--nocapture"])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("item 3 2.5 1099511627776\n"), "{text}");
}
