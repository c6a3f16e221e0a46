//! A batch of products, `C = alpha A B + beta C`, as an operation on a stream.

use gputest_loops::Dtype;
use gputest_loops::matrix::{Matrix, MatrixLayout};
use gputest_sim::{Contents, Direction};

use super::handle::{EXECUTION_FAILED, INVALID_VALUE, settings};
use crate::call::Call;
use crate::execution::{Execution, Rows, Work};
use crate::handle::Handle;
use crate::status::Result;

/// Where the matrices of a batch lie.
#[derive(Clone, Copy)]
pub(super) enum Batch {
    /// The address of the first, and how many elements each is from the one before.
    Strided(u64, i64),
    /// The address of a list of their addresses, on the device.
    Listed(u64),
}

/// A, B or C.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub batch: Batch,
    pub layout: MatrixLayout,
}

pub(super) struct Product {
    pub operands: [Operand; 3],
    /// The addresses of `alpha` and `beta`, on the host or the device.
    pub scalars: [u64; 2],
    pub scalar_type: Dtype,
    pub count: i32,
}

impl Operand {
    /// The bytes of the batch's `index`th matrix.
    fn rows(self, execution: &mut Execution, index: i32) -> Result<Rows> {
        let size = self.layout.dtype.size() as u64;
        let start = match self.batch {
            Batch::Strided(first, stride) => first
                .wrapping_add_signed(stride.wrapping_mul(index.into()).wrapping_mul(size as i64)),
            Batch::Listed(list) => {
                let entry = list.wrapping_add(index as u64 * size_of::<u64>() as u64);
                Dtype::U64.load(
                    &read(execution, Rows::one(entry, size_of::<u64>()))?.bytes,
                    0,
                )
            }
        };
        Ok(Rows {
            start,
            width: self.layout.line_len as u64 * size,
            height: self.layout.lines as u64,
            pitch: self.layout.step.unsigned_abs() * size,
        })
    }

    fn read(self, execution: &mut Execution, index: i32) -> Result<Matrix> {
        let rows = self.rows(execution, index)?;
        let Contents {
            bytes, undefined, ..
        } = read(execution, rows)?;
        Ok(Matrix::read(self.layout, &bytes, &undefined))
    }
}

/// The bytes from the start of some rows to their end.
fn read(execution: &mut Execution, rows: Rows) -> Result<Contents> {
    execution.access_for_library(Direction::Read, rows)?;
    Ok(execution
        .memory
        .device
        .take(rows.start, rows.extent() as usize))
}

impl Product {
    pub fn submit(self, call: &mut Call, handle: Handle) -> Result<()> {
        let settings = settings(call, handle)?;
        let is_on_device = settings.scalars_on_device;
        let stream = settings.stream;
        let c = self.operands[2].layout;
        if self.count < 0 {
            return Err(INVALID_VALUE);
        } else if self.count == 0 || c.lines == 0 || c.line_len == 0 {
            return Ok(());
        }
        let is_readable =
            |&address: &u64| address != 0 && (is_on_device || call.memory.is_on_the_host(address));
        if !self.scalars.iter().all(is_readable) {
            return Err(INVALID_VALUE);
        }
        let on_host = |address: u64| {
            let start = std::ptr::with_exposed_provenance(address as usize);
            // SAFETY: the host code vouches for its scalars.
            let bytes = unsafe { std::slice::from_raw_parts(start, self.scalar_type.size()) };
            self.scalar(Contents::new(bytes.to_vec(), Vec::new()))
        };
        let scalars = (!is_on_device).then(|| self.scalars.map(on_host));
        let work = Work::device(move |execution| self.run(execution, scalars));
        let submitted = call.submit_for_library(stream, work);
        submitted.map_err(|_| EXECUTION_FAILED)
    }

    /// `None` if it is undefined.
    fn scalar(&self, contents: Contents) -> Option<f64> {
        let value = self
            .scalar_type
            .to_f64(self.scalar_type.load(&contents.bytes, 0));
        contents.undefined.is_empty().then_some(value)
    }

    fn run(&self, execution: &mut Execution, from_host: Option<[Option<f64>; 2]>) -> Result<()> {
        let mut on_device = |address| {
            let contents = read(execution, Rows::one(address, self.scalar_type.size()));
            contents.map(|contents| self.scalar(contents))
        };
        let [alpha, beta] = match from_host {
            Some(scalars) => scalars,
            None => [on_device(self.scalars[0])?, on_device(self.scalars[1])?],
        };
        let [a, b, c] = self.operands;
        let has_terms = a.layout.lines > 0 && a.layout.line_len > 0;
        for index in 0..self.count {
            // As in BLAS, what is multiplied by zero is not read, and may hold anything.
            let mut result = Matrix::zeros(c.layout);
            if alpha != Some(0.0) && has_terms {
                let product = a.read(execution, index)?.times(&b.read(execution, index)?);
                result.add_scaled(alpha, &product);
            }
            if beta != Some(0.0) {
                result.add_scaled(beta, &c.read(execution, index)?);
            }
            let rows = c.rows(execution, index)?;
            execution.access_for_library(Direction::Write, rows)?;
            for (line, start) in rows.starts().enumerate() {
                let (bytes, undefined) = result.line(c.layout, line);
                execution
                    .memory
                    .device
                    .put(start, &Contents::new(bytes, undefined));
            }
            if result.has_undefined() {
                let function = execution.operation.call.function();
                let text = format_args!(
                    "{function} has read undefined values, and the results that depend on them are undefined"
                );
                execution.operation.caller.note(text, None);
            }
        }
        Ok(())
    }
}
