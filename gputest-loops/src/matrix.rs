//! Products of matrices in f64, for the driver's cuBLAS. Each element knows whether it is defined.

use std::ops::Range;

use crate::dtype::Dtype;
use crate::reference::add_rows;

/// How a matrix lies in memory: as lines of adjacent elements, which are its columns unless it is
/// transposed.
#[derive(Clone, Copy, Debug)]
pub struct MatrixLayout {
    pub dtype: Dtype,
    pub lines: usize,
    pub line_len: usize,
    /// How many elements each line starts after the one before. If that is negative, the last line
    /// comes first in memory.
    pub step: i64,
    pub is_transposed: bool,
}

impl MatrixLayout {
    fn rows(self) -> usize {
        if self.is_transposed {
            self.lines
        } else {
            self.line_len
        }
    }

    /// The index in a [`Matrix`] of an element of the line that comes `place`th in memory.
    fn index(self, place: usize, element: usize) -> usize {
        let line = if self.step < 0 {
            self.lines - 1 - place
        } else {
            place
        };
        match self.is_transposed {
            true => element * self.lines + line,
            false => line * self.line_len + element,
        }
    }
}

/// Its elements are in columns.
pub struct Matrix {
    rows: usize,
    values: Vec<f64>,
    is_undefined: Vec<bool>,
}

impl Matrix {
    pub fn zeros(layout: MatrixLayout) -> Self {
        Self::with_size(layout.rows(), layout.lines * layout.line_len)
    }

    fn with_size(rows: usize, len: usize) -> Self {
        Self {
            rows,
            values: vec![0.0; len],
            is_undefined: vec![false; len],
        }
    }

    /// `bytes` start with the line that comes first in memory, and `undefined` are runs of them in
    /// order.
    pub fn read(layout: MatrixLayout, bytes: &[u8], undefined: &[Range<usize>]) -> Self {
        let dtype = layout.dtype;
        let mut matrix = Self::zeros(layout);
        for place in 0..layout.lines {
            for element in 0..layout.line_len {
                let stored = place * layout.step.unsigned_abs() as usize + element;
                let start = stored * dtype.size();
                let next_run = undefined.get(undefined.partition_point(|run| run.end <= start));
                let index = layout.index(place, element);
                matrix.values[index] = dtype.to_f64(dtype.load(bytes, stored));
                matrix.is_undefined[index] =
                    next_run.is_some_and(|run| run.start < start + dtype.size());
            }
        }
        matrix
    }

    /// The product of two matrices that are not empty.
    pub fn times(&self, right: &Self) -> Self {
        let rows = self.rows;
        let mut has_undefined = vec![false; rows];
        for column in self.is_undefined.chunks(rows) {
            for (row, is_undefined) in has_undefined.iter_mut().zip(column) {
                *row |= is_undefined;
            }
        }
        let mut product = Self::with_size(rows, rows * (right.values.len() / right.rows));
        for (sums, factors) in product
            .values
            .chunks_mut(rows)
            .zip(right.values.chunks(right.rows))
        {
            // These matrices are stored by columns, so each column is a row to that function.
            add_rows(sums, factors, &self.values, rows);
        }
        let columns = product.is_undefined.chunks_mut(rows);
        for (column, factors) in columns.zip(right.is_undefined.chunks(right.rows)) {
            match factors.contains(&true) {
                true => column.fill(true),
                false => column.copy_from_slice(&has_undefined),
            }
        }
        product
    }

    /// Adds `other` times a factor, which is `None` if it is undefined.
    pub fn add_scaled(&mut self, factor: Option<f64>, other: &Self) {
        for index in 0..self.values.len() {
            self.values[index] += factor.unwrap_or_default() * other.values[index];
            self.is_undefined[index] |= factor.is_none() || other.is_undefined[index];
        }
    }

    pub fn has_undefined(&self) -> bool {
        self.is_undefined.contains(&true)
    }

    /// The bytes of the line that comes `place`th in memory, and the runs of them that are undefined.
    pub fn line(&self, layout: MatrixLayout, place: usize) -> (Vec<u8>, Vec<Range<usize>>) {
        let dtype = layout.dtype;
        let mut bytes = vec![0; layout.line_len * dtype.size()];
        let mut undefined = Vec::new();
        for element in 0..layout.line_len {
            let index = layout.index(place, element);
            dtype.store(&mut bytes, element, dtype.round(self.values[index]));
            if self.is_undefined[index] {
                undefined.push(element * dtype.size()..(element + 1) * dtype.size());
            }
        }
        (bytes, undefined)
    }
}
