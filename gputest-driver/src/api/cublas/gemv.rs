//! Products of a matrix and a vector.

use gputest_loops::Dtype;
use gputest_loops::matrix::MatrixLayout;

use super::gemm::matrix;
use super::handle::{INTERNAL_ERROR, settings};
use super::product::Batch::{self, Listed, Strided};
use super::product::{Operand, Product};
use crate::call::{Call, enter_anyway};
use crate::handle::Handle;
use crate::status::{Result, Status};

functions![
    cublasSgemv_v2,
    cublasDgemv_v2,
    cublasSgemvBatched,
    cublasDgemvBatched,
    cublasSgemvStridedBatched,
    cublasDgemvStridedBatched,
];

/// The arguments of any of the functions. Each list of three is for A, x and y.
struct Gemv {
    operation: u32,
    /// The rows and the columns of A as it is stored.
    size: [i32; 2],
    scalars: [u64; 2],
    batches: [Batch; 3],
    /// The leading dimension of A, and the increment of each vector.
    steps: [i32; 3],
    count: i32,
}

impl Gemv {
    fn submit(self, call: &mut Call, handle: Handle, dtype: Dtype) -> Result<()> {
        settings(call, handle)?;
        let [m, n] = self.size;
        let [rows, columns] = if self.operation == 0 { [m, n] } else { [n, m] };
        // A vector is a matrix of one column, with each element on a line of its own.
        let vector = |len: i32, step: i32| MatrixLayout {
            dtype,
            lines: len as usize,
            line_len: 1,
            step: step.into(),
            is_transposed: true,
        };
        let layouts = [
            matrix(dtype, self.operation, [rows, columns], self.steps[0])?,
            vector(columns, self.steps[1]),
            vector(rows, self.steps[2]),
        ];
        // Unlike a product of matrices, one with no terms leaves its output as it is.
        if columns == 0 {
            return Ok(());
        }
        let operand = |index: usize| Operand {
            batch: self.batches[index],
            layout: layouts[index],
        };
        let product = Product {
            operands: [0, 1, 2].map(operand),
            scalars: self.scalars,
            scalar_type: dtype,
            count: self.count,
        };
        product.submit(call, handle)
    }
}

macro_rules! of_one_type {
    ($($dtype:ident: $single:ident, $listed:ident, $strided:ident;)*) => {$(
        extern "C" fn $single(
            handle: Handle, operation: u32, m: i32, n: i32,
            alpha: u64, a: u64, lda: i32, x: u64, incx: i32, beta: u64, y: u64, incy: i32,
        ) -> Status {
            let batches = [a, x, y].map(|address| Strided(address, 0));
            let steps = [lda, incx, incy];
            let gemv = Gemv { operation, size: [m, n], scalars: [alpha, beta], batches, steps, count: 1 };
            enter_anyway(INTERNAL_ERROR, |call| gemv.submit(call, handle, Dtype::$dtype))
        }

        extern "C" fn $listed(
            handle: Handle, operation: u32, m: i32, n: i32,
            alpha: u64, a: u64, lda: i32, x: u64, incx: i32, beta: u64, y: u64, incy: i32, count: i32,
        ) -> Status {
            let batches = [a, x, y].map(Listed);
            let steps = [lda, incx, incy];
            let gemv = Gemv { operation, size: [m, n], scalars: [alpha, beta], batches, steps, count };
            enter_anyway(INTERNAL_ERROR, |call| gemv.submit(call, handle, Dtype::$dtype))
        }

        extern "C" fn $strided(
            handle: Handle, operation: u32, m: i32, n: i32,
            alpha: u64, a: u64, lda: i32, stride_a: i64, x: u64, incx: i32, stride_x: i64,
            beta: u64, y: u64, incy: i32, stride_y: i64, count: i32,
        ) -> Status {
            let batches = [Strided(a, stride_a), Strided(x, stride_x), Strided(y, stride_y)];
            let steps = [lda, incx, incy];
            let gemv = Gemv { operation, size: [m, n], scalars: [alpha, beta], batches, steps, count };
            enter_anyway(INTERNAL_ERROR, |call| gemv.submit(call, handle, Dtype::$dtype))
        }
    )*};
}

of_one_type! {
    F32: cublasSgemv_v2, cublasSgemvBatched, cublasSgemvStridedBatched;
    F64: cublasDgemv_v2, cublasDgemvBatched, cublasDgemvStridedBatched;
}
