//! Undefined bytes stay undefined on the device, and reach the host as poison.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::driver::{DevicePtr, result};
use gputest::prelude::*;

use crate::child::{assert_prints, own_tests};
use crate::host::{BYTES, Host, N, allocate, assert_found, clear, copy, download};

const ALL: [i32; 2] = [0, 1];

#[gpu_test(through_pinned_memory = [false, true])]
fn a_copy_of_unwritten_bytes_is_undefined(through_pinned_memory: bool) {
    let host = Host::new(&Gpu::simulator());
    let x = allocate(&host.a, BYTES).unwrap();
    clear(&host.a, x, BYTES - 4).unwrap();
    let between = match through_pinned_memory {
        // SAFETY: the host does not read the memory.
        true => unsafe { result::malloc_host(BYTES, 0).unwrap() as u64 },
        false => host.zeros(N),
    };
    let y = host.zeros(N + 1);
    copy(&host.a, between, x, BYTES).unwrap();
    copy(&host.a, y + 4, between, BYTES).unwrap();
    host.run(&host.a, "branch", y, ALL).unwrap();
    host.run(&host.a, "branch", y, [1, 1]).unwrap_err();
    assert_found(
        FindingKind::Undefined,
        &["byte 128 of the allocation of 132 bytes"],
    );
}

#[gpu_typed_test(f16, bf16, f32, f64)]
fn poison_is_a_nan_of_every_width<T: Element>() {
    let host = Host::new(&Gpu::simulator());
    let x = allocate(&host.a, BYTES).unwrap();
    let mut values = vec![T::round_from(0.0); BYTES / size_of::<T>()];
    // SAFETY: any bytes are a float, and the copy has ended when it returns.
    unsafe { result::memcpy_dtoh_async(&mut values, x, host.a.cu_stream()) }.unwrap();
    assert!(values.iter().all(|value| value.to_f64().is_nan()));
}

#[gpu_test]
fn managed_memory_is_defined_where_the_host_has_written_it() {
    let host = Host::new(&Gpu::simulator());
    // SAFETY: the host reads only what has been written.
    let mut x = unsafe { host.a.context().alloc_unified::<i32>(N + 1, true) }.unwrap();
    x.as_mut_slice().unwrap()[..N].fill(-1);
    let address = x.device_ptr(&host.a).0;
    host.run(&host.a, "branch", address, ALL).unwrap();
    host.run(&host.a, "branch", address, [1, 1]).unwrap_err();
    assert_found(
        FindingKind::Undefined,
        &["byte 128 of the managed allocation"],
    );

    let poison = x.as_slice().unwrap()[N];
    host.run(&host.a, "increment", address, [1, 1]).unwrap();
    host.a.synchronize().unwrap();
    assert_eq!(x.as_slice().unwrap()[N - 1..], [0, poison]);
}

#[gpu_test]
fn a_check_of_a_copy_names_the_kernel_that_made_the_value() {
    let host = Host::new(&Gpu::simulator());
    let x = allocate(&host.a, BYTES).unwrap();
    host.run(&host.a, "increment", x, ALL).unwrap();
    let y = host.a.alloc_zeros::<i32>(N).unwrap();
    copy(&host.a, y.device_ptr(&host.a).0 + 8, x, 4).unwrap();
    let report = verify(&y, &[0; N], Tolerance::exact());
    assert_eq!(report.first_mismatch(), Some(2));
    assert!(report.to_string().contains("kernels.cu:4"), "{report}");
}

#[gpu_test]
#[ignore = "`poison_on_the_host_comes_with_its_origin` reads what it prints"]
fn downloads_an_undefined_sum() {
    let host = Host::new(&Gpu::simulator());
    let x = allocate(&host.a, BYTES).unwrap();
    host.run(&host.a, "increment", x, ALL).unwrap();
    assert_eq!(download(&host.a, x).unwrap(), [1; N]);
}

#[test]
fn poison_on_the_host_comes_with_its_origin() {
    let mut test = own_tests("downloads_an_undefined_sum");
    assert_prints(
        test.arg("--ignored"),
        &[
            "1 failed",
            "has given the host poison",
            "allocation of 128 bytes",
            "kernels.cu:4",
        ],
    );
}

#[gpu_test(beta = [0.0, 1.0])]
fn a_product_is_undefined_where_it_depends_on_an_undefined_value(beta: f32) {
    let gpu = Gpu::simulator();
    let stream = gpu.stream();
    // Of 2 by 2 matrices, only the last element of A and the first of C are unwritten.
    let [mut a, mut c] = [(); 2].map(|()| gpu.output::<f32>(4));
    stream.memcpy_htod(&[1.0; 3], &mut a).unwrap();
    stream
        .memcpy_htod(&[1.0; 3], &mut c.slice_mut(1..))
        .unwrap();
    let config = GemmConfig {
        transa: CUBLAS_OP_N,
        transb: CUBLAS_OP_N,
        m: 2,
        n: 2,
        k: 2,
        alpha: 1.0,
        beta,
        lda: 2,
        ldb: 2,
        ldc: 2,
    };
    let b = gpu.upload(&[1.0; 4]);
    // SAFETY: the sizes are those of the buffers.
    unsafe { CudaBlas::new(stream).unwrap().gemm(config, &a, &b, &mut c) }.unwrap();
    let is_undefined: Vec<_> = c.to_vec().iter().map(|value| value.is_nan()).collect();
    assert_eq!(is_undefined, [beta != 0.0, true, false, true]);
}
