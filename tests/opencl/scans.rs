//! The scan suite from OpenCL C with sub-group functions, as Beignet has it.

#[path = "../suites/scans/op.rs"]
pub mod op;

use std::ops::Add;

use gputest::prelude::*;

use self::op::{Op, data, reference};
use crate::typed;

fn kernels<T: Element>(gpu: &Gpu) -> Module {
    gpu.compile(typed::<T>("kernels/scan.cl"))
}

#[gpu_typed_test(i16, u16, i32, u32, i64, u64, f16, f32, op = [Op::Add, Op::Max, Op::Min], size = [30, 80])]
fn each_sub_group_is_scanned<T: Element + Add<Output = T>>(gpu: &Gpu, op: Op, size: usize) {
    let x = data::<T>(gpu, op, 2 * size);
    let mut y = gpu.output::<T>(x.len());
    launch!(kernels::<T>(gpu), scan_sub_groups<<<2, size>>>(op as i32, &gpu.upload(&x), &mut y));

    let sub_groups = x.chunks(size).flat_map(|group| group.chunks(32));
    let want = Vec::from_iter(sub_groups.flat_map(|part| reference(op, part)));
    near_check!(y, want, tolerance = Tolerance::exact());
}

#[gpu_typed_test(i16, u16, i32, u32, i64, u64, f16, f32, op = [Op::Add, Op::Max, Op::Min], n = [1, 30, 32, 33, 1000])]
fn a_scan_is_exact<T: Element + Add<Output = T>>(gpu: &Gpu, op: Op, n: usize) {
    let x = data::<T>(gpu, op, n);
    let kernels = kernels::<T>(gpu);
    let (groups, size) = (n.div_ceil(128), n.min(128));
    let (mut y, mut totals) = (gpu.output::<T>(n), gpu.output::<T>(groups));
    let partial = LocalMemory(4 * size_of::<T>());
    launch!(kernels, scan_work_groups<<<groups, size>>>(op as i32, &gpu.upload(&x), &mut y, &mut totals, partial, n as i32));
    launch!(kernels, scan_work_groups<<<1, groups>>>(op as i32, &totals, &mut totals, Null, partial, groups as i32));
    launch!(kernels, carry<<<groups, size>>>(op as i32, &totals, &mut y, n as i32));

    near_check!(y, reference(op, &x), tolerance = Tolerance::exact());
}

mod rejects {
    use super::*;

    #[gpu_test]
    fn an_exclusive_scan(gpu: &Gpu) {
        let (x, mut y) = (data::<i32>(gpu, Op::Add, 30), gpu.output::<i32>(30));
        launch!(kernels::<i32>(gpu), exclusive_sum<<<1, 30>>>(&gpu.upload(&x), &mut y));

        let want = reference(Op::Add, &x);
        unit_check!(y.slice(1..), want[..29]);
        assert_eq!(verify(&y, &want, Tolerance::exact()).mismatches(), 30);
    }

    #[gpu_test]
    fn a_scan_that_expects_64_lanes(gpu: &Gpu) {
        let (x, mut y) = (data::<i32>(gpu, Op::Add, 64), gpu.output::<i32>(64));
        launch!(kernels::<i32>(gpu), sum_of_64_lanes<<<1, 64>>>(&gpu.upload(&x), &mut y));

        let report = verify(&y, &reference(Op::Add, &x), Tolerance::exact());
        assert_eq!(
            (report.first_mismatch(), report.mismatches()),
            (Some(32), 32)
        );
    }
}
