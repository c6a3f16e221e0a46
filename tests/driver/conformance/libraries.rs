//! cuBLAS and cuRAND. The products are of small integers, so that any order of sums gives the same
//! bits.

use gputest::{bf16, f16};

use super::call::{download, start, upload};

const N: i32 = 0;
const T: i32 = 1;
const C: i32 = 2;
const F32: i32 = 0;
const F64: i32 = 1;
const F16: i32 = 2;
const I8: i32 = 3;
const I32: i32 = 10;
const BF16: i32 = 14;
const IN_F16: i32 = 64;
const IN_F32: i32 = 68;
const IN_F64: i32 = 70;
const IN_I32: i32 = 72;
const IN_TF32: i32 = 77;

fn ramp<V: Copy>(first: i8, convert: impl Fn(i8) -> V) -> u64 {
    let values: Vec<_> = (0..32)
        .map(|index| convert((first + 3 * index) % 7 - 2))
        .collect();
    upload(&values)
}

pub fn blas_handles() {
    start();
    let blas = make!(cublasCreate_v2());
    let stream = make!(cuStreamCreate(1));
    let mut handle = 9_u64;
    let mut number = 9;
    call!(cublasSetStream_v2(0, stream); cublasSetStream_v2(blas, stream); cublasGetStream_v2(blas, &mut handle));
    call!(cublasSetPointerMode_v2(blas, 2); cublasSetPointerMode_v2(blas, 1); cublasGetPointerMode_v2(blas, &mut number));
    show!(handle == stream, number);
    call!(cublasSetMathMode(blas, 9); cublasSetMathMode(blas, 3); cublasGetMathMode(blas, &mut number));
    show!(number);
    let workspace = make!(cuMemAlloc_v2(4096));
    // A library needs no current context.
    let [other, generator] = [make!(cublasCreate_v2()), make!(curandCreateGenerator(100))];
    let [x, y] = [0; 2].map(|_| upload(&[2.0_f32; 2]));
    call! {
        cuCtxSetCurrent(0);
        cublasSgemm_v2(other, 0, 0, 1, 1, 1, &1.0_f32, x, 1, x, 1, &0.0_f32, y, 1);
        cuCtxSetCurrent(0);
        curandGenerateUniform(generator, x, 2);
    }
    show!(download::<f32>(y, 2));
    call! {
        cublasSetWorkspace_v2(blas, workspace + 1, 1024);
        cublasSetWorkspace_v2(blas, workspace, 4096);
        cublasGetVersion_v2(blas, &mut number);
        cublasDestroy_v2(0);
        cublasDestroy_v2(blas);
    }
}

pub fn blas_products() {
    start();
    let blas = make!(cublasCreate_v2());
    let [a, b, c] = [0, 1, 2].map(|first| ramp(first, f32::from));
    let [one, zero] = [1.0_f32, 0.0];
    call! {
        cublasSgemm_v2(0, N, N, 2, 3, 4, &one, a, 2, b, 4, &zero, c, 2);
        cublasSgemm_v2(blas, 9, N, 2, 3, 4, &one, a, 2, b, 4, &zero, c, 2);
        cublasSgemm_v2(blas, N, N, -1, 3, 4, &one, a, 2, b, 4, &zero, c, 2);
        cublasSgemm_v2(blas, N, N, 2, 3, 4, &one, a, 1, b, 4, &zero, c, 2);
        cublasSgemm_v2(blas, T, N, 2, 3, 4, &one, a, 3, b, 4, &zero, c, 2);
        cublasSgemm_v2(blas, N, N, 2, 3, 4, &one, a, 2, b, 3, &zero, c, 2);
        cublasSgemm_v2(blas, N, N, 2, 3, 4, &one, a, 2, b, 4, &zero, c, 1);
        cublasSgemm_v2(blas, N, N, 2, 3, 4, 0, a, 2, b, 4, &zero, c, 2);
        cublasSgemm_v2(blas, N, N, 0, 3, 4, &one, 0, 1, 0, 4, &zero, 0, 1);
        cublasSgemm_v2(blas, N, N, 0, 3, 4, &one, 0, 0, 0, 4, &zero, 0, 0);
        cublasSgemm_v2(blas, N, N, 2, 3, 0, &one, a, 2, b, 1, &2.0_f32, c, 3);
    }
    show!(download::<f32>(c, 9));
    for (first, second) in [(N, N), (T, N), (N, T), (C, T)] {
        call!(cublasSgemm_v2(
            blas, first, second, 2, 3, 4, &2.0_f32, a, 5, b, 4, &one, c, 3
        ));
        show!(download::<f32>(c, 9));
    }
    let nans = upload(&[f32::NAN; 12]);
    call! {
        cublasSgemm_v2(blas, N, N, 2, 3, 4, &zero, nans, 2, b, 4, &one, c, 2);
        cublasSgemm_v2(blas, N, N, 2, 3, 4, &one, a, 2, b, 4, &zero, nans, 2);
    }
    show!(download::<f32>(c, 6), download::<f32>(nans, 7));
    call! {
        cublasSgemmStridedBatched(blas, N, N, 2, 2, 3, &one, a, 2, 6, b, 3, 0, &zero, c, 2, 5, -1);
        cublasSgemmStridedBatched(blas, N, N, 2, 2, 3, &one, a, 2, 6, b, 3, 0, &zero, c, 2, 5, 3);
    }
    show!(download::<f32>(c, 15));
    let [each_a, each_b, each_c] =
        [[a + 16, a], [b, b + 32], [c + 16, c]].map(|list| upload(&list));
    let scalars = upload(&[3.0_f32, -1.0]);
    call! {
        cublasSetPointerMode_v2(blas, 1);
        cublasSgemmBatched(blas, N, T, 2, 2, 2, scalars, each_a, 2, each_b, 2, scalars + 4, each_c, 2, 2);
        cublasSetPointerMode_v2(blas, 0);
    }
    show!(download::<f32>(c, 8));
    let [a, b, c] = [0, 1, 2].map(|first| ramp(first, f64::from));
    call! {
        cublasDgemm_v2(blas, N, T, 3, 2, 4, &1.5, a, 3, b, 2, &0.5, c, 3);
        cublasDgemmStridedBatched(blas, T, N, 1, 2, 4, &1.0, a, 4, 4, b, 4, 8, &1.0, c + 48, 1, 2, 2);
    }
    show!(download::<f64>(c, 10));
}

pub fn blas_mixed_types() {
    start();
    let blas = make!(cublasCreate_v2());
    let [a, b, c] = [0, 1, 2].map(|first| ramp(first, f16::from));
    let [p, q, r] = [0, 1, 2].map(|first| ramp(first, bf16::from));
    let [i, j] = [0, 1].map(|first| ramp(first, i8::from));
    let [wide, integers] = [ramp(3, f32::from), ramp(3, i32::from)];
    let [one, half_one] = [
        (&1.0_f32 as *const f32) as u64,
        (&f16::ONE as *const f16) as u64,
    ];
    let gemm = |[a, b, c]: [u64; 3], [input, output, compute]: [i32; 3], scalar: u64| {
        status!(cublasGemmEx(
            blas, T, N, 4, 2, 4, scalar, a, input, 4, b, input, 4, scalar, c, output, 4, compute,
            -1
        ))
    };
    show!(
        gemm([a, b, c], [F16, F16, IN_F32], one),
        gemm([a, b, c], [F16, F16, IN_F16], half_one)
    );
    call!(cublasHgemm(
        blas, N, N, 2, 2, 4, half_one, a, 2, b, 4, half_one, c, 2
    ));
    show!(
        gemm([p, q, r], [BF16, BF16, IN_F32], one),
        gemm([p, q, wide], [BF16, F32, IN_F32], one)
    );
    show!(gemm(
        [i, j, integers],
        [I8, I32, IN_I32],
        (&1 as *const i32) as u64
    ));
    show!(
        download::<f16>(c, 8),
        download::<bf16>(r, 8),
        download::<f32>(wide, 8),
        download::<i32>(integers, 8)
    );
    show!(
        gemm([wide + 32, wide + 32, wide], [F32, F32, IN_TF32], one),
        download::<f32>(wide, 8)
    );
    show!(
        gemm([a, b, r], [F16, BF16, IN_F32], one),
        gemm([p, q, r], [BF16, BF16, IN_F16], one)
    );
    show!(
        gemm([a, b, c], [F16, F16, IN_F64], one),
        gemm([a, b, c], [F64, F64, IN_F32], one)
    );
    let [each_a, each_b, each_c] =
        [[a + 16, a], [b, b + 32], [c + 16, c]].map(|list| upload(&list));
    call! {
        cublasGemmStridedBatchedEx(blas, N, N, 2, 2, 2, one, a, F16, 2, 4, b, F16, 2, 4, one, c, F16, 2, 4, 3, IN_F32, 99);
        cublasGemmBatchedEx(blas, N, N, 2, 2, 2, one, each_a, F16, 2, each_b, F16, 2, one, each_c, F16, 2, 2, IN_F32, -1);
        cublasHgemmStridedBatched(blas, N, N, 2, 1, 2, half_one, a, 2, 4, b, 2, 2, half_one, c, 2, 2, 2);
    }
    show!(download::<f16>(c, 12));
}

pub fn blas_vectors() {
    start();
    let blas = make!(cublasCreate_v2());
    let [a, x, y] = [0, 1, 2].map(|first| ramp(first, f32::from));
    let one = 1.0_f32;
    call! {
        cublasSgemv_v2(blas, N, 3, 2, &one, a, 2, x, 1, &one, y, 1);
        cublasSgemv_v2(blas, N, 3, 2, &one, a, 3, x, 0, &one, y, 1);
        cublasSgemv_v2(blas, N, 3, 0, &one, a, 3, x, 1, &0.0_f32, y, 1);
    }
    show!(download::<f32>(y, 6));
    for (operation, step_x, step_y) in [(N, 1, 1), (T, 2, 3), (N, -2, 1), (T, 1, -2)] {
        call!(cublasSgemv_v2(
            blas, operation, 3, 2, &2.0_f32, a, 4, x, step_x, &one, y, step_y
        ));
        show!(download::<f32>(y, 6));
    }
    let [each_a, each_x, each_y] =
        [[a + 16, a], [x, x + 32], [y + 16, y]].map(|list| upload(&list));
    call! {
        cublasSgemvStridedBatched(blas, N, 2, 3, &one, a, 2, 6, x, 1, 3, &one, y, 1, 3, 2);
        cublasSgemvBatched(blas, T, 3, 2, &one, each_a, 3, each_x, 1, &one, each_y, 1, 2);
    }
    show!(download::<f32>(y, 6));
    let [a, x, y] = [0, 1, 2].map(|first| ramp(first, f64::from));
    call!(cublasDgemv_v2(blas, T, 3, 2, &0.5, a, 3, x, 1, &0.0, y, 1));
    show!(download::<f64>(y, 3));
}

/// The mean and the deviation, to one decimal.
fn moments(values: Vec<impl Into<f64>>) -> [i32; 2] {
    let values: Vec<f64> = values.into_iter().map(Into::into).collect();
    let mean = |of: &dyn Fn(&f64) -> f64| values.iter().map(of).sum::<f64>() / values.len() as f64;
    let middle = mean(&|value| *value);
    let deviation = mean(&|value| (value - middle).powi(2)).sqrt();
    [middle, deviation].map(|moment| (10.0 * moment).round() as i32)
}

pub fn random_numbers() {
    const COUNT: usize = 100_000;
    start();
    let generator = make!(curandCreateGenerator(100));
    let x = upload(&[0.0; COUNT]);
    call! {
        curandCreateGenerator(&mut 0_u64, 9);
        curandSetStream(generator, 0);
        curandSetPseudoRandomGeneratorSeed(0, 1);
        curandSetPseudoRandomGeneratorSeed(generator, 1);
        curandGenerateUniform(0, x, COUNT);
        curandGenerateUniform(generator, x, 0);
        curandGenerateNormal(generator, x, 3, 0.0_f32, 1.0_f32);
        curandGenerateNormalDouble(generator, x, 3, 0.0, 1.0);
        curandGenerateLongLong(generator, x, 2);
        curandGenerateUniform(generator, x, COUNT);
    }
    let first = download::<f32>(x, COUNT);
    show!(
        moments(first.clone()),
        first.iter().all(|&value| 0.0 < value && value <= 1.0)
    );
    call!(curandGenerateUniform(generator, x, COUNT));
    show!(download::<f32>(x, COUNT) == first);
    call! {
        curandSetPseudoRandomGeneratorSeed(generator, 1);
        curandSetGeneratorOffset(generator, 0);
        curandGenerateUniform(generator, x, COUNT);
    }
    show!(download::<f32>(x, COUNT) == first);
    call!(curandSetPseudoRandomGeneratorSeed(generator, 1); curandGenerateUniform(generator, x, COUNT));
    show!(download::<f32>(x, COUNT) == first);
    call!(curandSetGeneratorOffset(generator, 5); curandGenerateUniform(generator, x, 10));
    show!(download::<f32>(x, 10) == first[5..15]);
    call!(curandGenerateUniformDouble(generator, x, COUNT));
    show!(moments(download::<f64>(x, COUNT)));
    call!(curandGenerateNormal(generator, x, COUNT, 3.0_f32, 2.0_f32));
    show!(moments(download::<f32>(x, COUNT)));
    call!(curandGenerateNormalDouble(generator, x, COUNT, -1.0, 0.5));
    show!(moments(download::<f64>(x, COUNT)));
    call!(curandGenerateLogNormal(
        generator, x, COUNT, 0.0_f32, 0.5_f32
    ));
    show!(moments(download::<f32>(x, COUNT)));
    call!(curandGenerate(generator, x, COUNT));
    let bits = download::<u32>(x, COUNT).into_iter().map(u32::count_ones);
    show!(moments(bits.collect()));
    call!(curandDestroyGenerator(0); curandDestroyGenerator(generator));
}
