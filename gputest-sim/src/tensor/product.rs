//! Runs a matrix product on a warp's fragments, and tracks which of its results are undefined.

use super::accumulate::{self, ChainOrder, IntegerSum, Precision};
use super::layout::FragmentLayout;
use super::shape::{MmaShape, MmaType};
use super::sparse::Sparsity;
use crate::float::Format;
use crate::isa::FloatEnv;
use crate::mask::LaneMask;
use crate::operation::Fragment;

/// How the products are added to C.
pub(super) enum Summation {
    /// The tensor cores add floats in steps, each of which takes many products at once.
    Fused {
        factors: [Format; 2],
        /// The depths, or values of `k`, that each step takes. The second may have none.
        steps: [Vec<usize>; 2],
        accumulator: Format,
        /// Whether the steps start from zero, and an ordinary addition then brings in C.
        adds_c_last: bool,
        precision: Precision,
    },
    /// Ordinary fused multiply-adds take one product at a time.
    Chained {
        env: FloatEnv,
        order: ChainOrder,
    },
    Integer(IntegerSum),
}

/// `D = A * B + C`.
pub(super) struct MatrixProduct {
    /// The shape of each of the independent products, which lie one after another in every matrix.
    pub shape: MmaShape,
    pub summation: Summation,
    pub a: FragmentLayout,
    pub b: FragmentLayout,
    pub c: FragmentLayout,
    pub d: FragmentLayout,
    /// If A is compressed, B has twice the shape's depth, and a row of metadata follows C.
    pub sparsity: Option<Sparsity>,
}

/// Rounds a matrix of floats to another format.
#[inline(never)]
fn convert(matrix: &mut [u64], from: MmaType, to: MmaType) {
    if let MmaType::Float(from) = from
        && let MmaType::Float(to) = to
        && from != to
    {
        for bits in matrix {
            *bits = FloatEnv::nearest(to).write(FloatEnv::nearest(from).read(*bits));
        }
    }
}

impl MatrixProduct {
    /// Computes the rows of D from those of A, B and C.
    #[inline(never)]
    pub fn run(&self, sources: &[Fragment], results: &mut [Fragment]) {
        let (a_rows, rest) = sources.split_at(self.a.register_rows());
        let (b_rows, c_rows) = rest.split_at(self.b.register_rows());
        let (c_rows, metadata) = c_rows.split_at(self.c.register_rows());
        let depths = (self.sparsity.as_ref()).map(|sparsity| sparsity.depths(&metadata[0]));
        let mut a = self.a.gather(a_rows);
        let mut b = self.b.gather(b_rows);
        let mut sums = self.c.gather(c_rows);

        let is_defined = |row: &Fragment| row.undefined == [LaneMask::NONE; 4];
        if !sources.iter().all(is_defined) {
            let undefined =
                self.undefined_results([a_rows, b_rows, c_rows], [&a, &b], depths.as_deref());
            self.d.scatter_undefined(&undefined, results);
        }

        let sum_type = match self.summation {
            Summation::Fused { accumulator, .. } => MmaType::Float(accumulator),
            Summation::Chained { env, .. } => MmaType::Float(env.format()),
            Summation::Integer(_) => MmaType::S32,
        };
        convert(&mut sums, self.c.element, sum_type);
        match depths {
            None => self.add_products(self.shape, &mut a, &mut b, &mut sums),
            Some(depths) => self.add_sparse_products(&depths, &mut a, &b, &mut sums),
        }
        convert(&mut sums, sum_type, self.d.element);
        self.d.scatter(&sums, results);
    }

    /// Each row of A has its own product, with the rows of B at its depths.
    #[inline(never)]
    fn add_sparse_products(
        &self,
        depths: &[Option<usize>],
        a: &mut [u64],
        b: &[u64],
        sums: &mut [u64],
    ) {
        let MmaShape { m, n, k } = self.shape;
        for row in 0..m {
            let mut picked = Vec::new();
            for depth in &depths[row * k..][..k] {
                picked.extend_from_slice(&b[depth.unwrap_or(0) * n..][..n]);
            }
            let shape = MmaShape { m: 1, n, k };
            self.add_products(
                shape,
                &mut a[row * k..][..k],
                &mut picked,
                &mut sums[row * n..][..n],
            );
        }
    }

    fn add_products(&self, shape: MmaShape, a: &mut [u64], b: &mut [u64], sums: &mut [u64]) {
        match self.summation {
            Summation::Fused {
                factors: [a_format, b_format],
                ref steps,
                accumulator,
                adds_c_last,
                precision,
            } => {
                let mut c = Vec::new();
                if adds_c_last {
                    c = sums.to_vec();
                    sums.fill(0);
                }
                let factors = [(&*a, a_format), (&*b, b_format)];
                accumulate::fused(shape, factors, steps, sums, accumulator, precision);
                for (sum, &addend) in sums.iter_mut().zip(&c) {
                    *sum = FloatEnv::nearest(accumulator).add(*sum, addend);
                }
            }
            Summation::Chained { env, order } => {
                convert(a, self.a.element, MmaType::Float(env.format()));
                convert(b, self.b.element, MmaType::Float(env.format()));
                accumulate::chained(shape, [a, b], sums, env, order);
            }
            Summation::Integer(sum) => {
                let factors = [(&*a, self.a.element), (&*b, self.b.element)];
                accumulate::integers(shape, factors, sums, sum);
            }
        }
    }

    /// Which elements of D are undefined, given the rows of A, B and C and the factors' elements.
    #[inline(never)]
    fn undefined_results(
        &self,
        rows: [&[Fragment]; 3],
        [a, b]: [&[u64]; 2],
        depths: Option<&[Option<usize>]>,
    ) -> Vec<bool> {
        let MmaShape { m, n, k } = self.shape;
        let a_undefined = self.a.gather_undefined(rows[0]);
        let b_undefined = self.b.gather_undefined(rows[1]);
        let mut results = self.c.gather_undefined(rows[2]);
        // Zero times an undefined integer is zero, but an undefined float may be a NaN.
        let zero_absorbs = matches!(
            self.summation,
            Summation::Integer(IntegerSum::Wrapping | IntegerSum::Saturating)
        );
        for (index, undefined) in results.iter_mut().enumerate() {
            let row = index / n;
            let column = index % n;
            *undefined |= (0..k).any(|depth| {
                let left = row * k + depth;
                let Some(depth) = depths.map_or(Some(depth), |depths| depths[left]) else {
                    return true;
                };
                let right = (row / m * k + depth) * n + column;
                match (a_undefined[left], b_undefined[right]) {
                    (true, false) => !zero_absorbs || b[right] != 0,
                    (false, true) => !zero_absorbs || a[left] != 0,
                    (both, _) => both,
                }
            });
        }
        results
    }
}
