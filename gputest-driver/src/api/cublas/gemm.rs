//! Products of matrices.

use gputest_loops::Dtype;
use gputest_loops::matrix::MatrixLayout;

use super::handle::{INTERNAL_ERROR, INVALID_VALUE, NOT_SUPPORTED, settings};
use super::product::Batch::{self, Listed, Strided};
use super::product::{Operand, Product};
use crate::call::{Call, enter_anyway};
use crate::handle::Handle;
use crate::status::{Result, Status};

functions![
    cublasHgemm,
    cublasSgemm_v2,
    cublasDgemm_v2,
    cublasHgemmBatched,
    cublasSgemmBatched,
    cublasDgemmBatched,
    cublasHgemmStridedBatched,
    cublasSgemmStridedBatched,
    cublasDgemmStridedBatched,
    cublasGemmEx,
    cublasGemmBatchedEx,
    cublasGemmStridedBatchedEx,
];

/// A matrix that has `rows` and `columns` once `operation` has been applied to it.
pub(super) fn matrix(
    dtype: Dtype,
    operation: u32,
    [rows, columns]: [i32; 2],
    leading: i32,
) -> Result<MatrixLayout> {
    let is_transposed = match operation {
        0 => false,
        // The conjugate of a real matrix is itself.
        1 | 2 => true,
        _ => return Err(INVALID_VALUE),
    };
    let [line_len, lines] = if is_transposed {
        [columns, rows]
    } else {
        [rows, columns]
    };
    if rows < 0 || columns < 0 || leading < line_len.max(1) {
        return Err(INVALID_VALUE);
    }
    Ok(MatrixLayout {
        dtype,
        lines: lines as usize,
        line_len: line_len as usize,
        step: leading.into(),
        is_transposed,
    })
}

/// The arguments of any of the functions. Each list of three is for A, B and C.
struct Gemm {
    operations: [u32; 2],
    mnk: [i32; 3],
    scalars: [u64; 2],
    batches: [Batch; 3],
    leading: [i32; 3],
    count: i32,
}

impl Gemm {
    /// `types` are those of the inputs, the output and the scalars.
    fn submit(self, call: &mut Call, handle: Handle, types: Result<[Dtype; 3]>) -> Result<()> {
        settings(call, handle)?;
        let [input, output, scalar_type] = types?;
        let [m, n, k] = self.mnk;
        let layouts = [
            matrix(input, self.operations[0], [m, k], self.leading[0])?,
            matrix(input, self.operations[1], [k, n], self.leading[1])?,
            matrix(output, 0, [m, n], self.leading[2])?,
        ];
        let operand = |index: usize| Operand {
            batch: self.batches[index],
            layout: layouts[index],
        };
        let product = Product {
            operands: [0, 1, 2].map(operand),
            scalars: self.scalars,
            scalar_type,
            count: self.count,
        };
        product.submit(call, handle)
    }
}

/// The types of the inputs, the output and the scalars, from the `cudaDataType` of each matrix and a
/// `cublasComputeType_t`. The combinations are the real ones in the documents of `cublasGemmEx`.
fn mixed_types(matrices: [u32; 3], compute: u32) -> Result<[Dtype; 3]> {
    use Dtype::{BF16, F16, F32, F64, I8, I32};
    let dtype = |number| match number {
        0 => Ok(F32),
        1 => Ok(F64),
        2 => Ok(F16),
        3 => Ok(I8),
        10 => Ok(I32),
        14 => Ok(BF16),
        _ => Err(NOT_SUPPORTED),
    };
    let scalar = match compute {
        64 | 65 => F16,
        68 | 69 | 74 | 75 | 77 | 78 => F32,
        70 | 71 => F64,
        72 | 73 => I32,
        // Before CUDA 11 it was a `cudaDataType`, which is still accepted.
        old => dtype(old)?,
    };
    match [dtype(matrices[0])?, dtype(matrices[2])?, scalar] {
        _ if matrices[0] != matrices[1] => Err(NOT_SUPPORTED),
        types @ ([F16, F16, F16 | F32]
        | [BF16, BF16, F32]
        | [I8 | F16 | BF16 | F32, F32, F32]
        | [F64, F64, F64]
        | [I8, I32, I32]) => Ok(types),
        _ => Err(NOT_SUPPORTED),
    }
}

macro_rules! of_one_type {
    ($($dtype:ident: $single:ident, $listed:ident, $strided:ident;)*) => {$(
        extern "C" fn $single(
            handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
            alpha: u64, a: u64, lda: i32, b: u64, ldb: i32, beta: u64, c: u64, ldc: i32,
        ) -> Status {
            let gemm = Gemm {
                operations: [op_a, op_b],
                mnk: [m, n, k],
                scalars: [alpha, beta],
                batches: [a, b, c].map(|address| Strided(address, 0)),
                leading: [lda, ldb, ldc],
                count: 1,
            };
            enter_anyway(INTERNAL_ERROR, |call| gemm.submit(call, handle, Ok([Dtype::$dtype; 3])))
        }

        extern "C" fn $listed(
            handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
            alpha: u64, a: u64, lda: i32, b: u64, ldb: i32, beta: u64, c: u64, ldc: i32, count: i32,
        ) -> Status {
            let gemm = Gemm {
                operations: [op_a, op_b],
                mnk: [m, n, k],
                scalars: [alpha, beta],
                batches: [a, b, c].map(Listed),
                leading: [lda, ldb, ldc],
                count,
            };
            enter_anyway(INTERNAL_ERROR, |call| gemm.submit(call, handle, Ok([Dtype::$dtype; 3])))
        }

        extern "C" fn $strided(
            handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
            alpha: u64, a: u64, lda: i32, stride_a: i64, b: u64, ldb: i32, stride_b: i64,
            beta: u64, c: u64, ldc: i32, stride_c: i64, count: i32,
        ) -> Status {
            let gemm = Gemm {
                operations: [op_a, op_b],
                mnk: [m, n, k],
                scalars: [alpha, beta],
                batches: [Strided(a, stride_a), Strided(b, stride_b), Strided(c, stride_c)],
                leading: [lda, ldb, ldc],
                count,
            };
            enter_anyway(INTERNAL_ERROR, |call| gemm.submit(call, handle, Ok([Dtype::$dtype; 3])))
        }
    )*};
}

of_one_type! {
    F16: cublasHgemm, cublasHgemmBatched, cublasHgemmStridedBatched;
    F32: cublasSgemm_v2, cublasSgemmBatched, cublasSgemmStridedBatched;
    F64: cublasDgemm_v2, cublasDgemmBatched, cublasDgemmStridedBatched;
}

#[rustfmt::skip]
extern "C" fn cublasGemmEx(
    handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
    alpha: u64, a: u64, type_a: u32, lda: i32, b: u64, type_b: u32, ldb: i32,
    beta: u64, c: u64, type_c: u32, ldc: i32, compute: u32, _algorithm: i32,
) -> Status {
    let gemm = Gemm {
        operations: [op_a, op_b],
        mnk: [m, n, k],
        scalars: [alpha, beta],
        batches: [a, b, c].map(|address| Strided(address, 0)),
        leading: [lda, ldb, ldc],
        count: 1,
    };
    let types = mixed_types([type_a, type_b, type_c], compute);
    enter_anyway(INTERNAL_ERROR, |call| gemm.submit(call, handle, types))
}

#[rustfmt::skip]
extern "C" fn cublasGemmBatchedEx(
    handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
    alpha: u64, a: u64, type_a: u32, lda: i32, b: u64, type_b: u32, ldb: i32,
    beta: u64, c: u64, type_c: u32, ldc: i32, count: i32, compute: u32, _algorithm: i32,
) -> Status {
    let gemm = Gemm {
        operations: [op_a, op_b],
        mnk: [m, n, k],
        scalars: [alpha, beta],
        batches: [a, b, c].map(Listed),
        leading: [lda, ldb, ldc],
        count,
    };
    let types = mixed_types([type_a, type_b, type_c], compute);
    enter_anyway(INTERNAL_ERROR, |call| gemm.submit(call, handle, types))
}

#[rustfmt::skip]
extern "C" fn cublasGemmStridedBatchedEx(
    handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32,
    alpha: u64, a: u64, type_a: u32, lda: i32, stride_a: i64,
    b: u64, type_b: u32, ldb: i32, stride_b: i64,
    beta: u64, c: u64, type_c: u32, ldc: i32, stride_c: i64,
    count: i32, compute: u32, _algorithm: i32,
) -> Status {
    let gemm = Gemm {
        operations: [op_a, op_b],
        mnk: [m, n, k],
        scalars: [alpha, beta],
        batches: [Strided(a, stride_a), Strided(b, stride_b), Strided(c, stride_c)],
        leading: [lda, ldb, ldc],
        count,
    };
    let types = mixed_types([type_a, type_b, type_c], compute);
    enter_anyway(INTERNAL_ERROR, |call| gemm.submit(call, handle, types))
}
