//! Batches of matrix products.

/// The shape to which two batches broadcast, and for each of its items the index in either.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<(Vec<usize>, Vec<[usize; 2]>)> {
    let rank = a.len().max(b.len());
    let mut shape = Vec::new();
    let mut pairs = vec![[0, 0]];
    for axis in 0..rank {
        // A shape that has fewer axes lacks the first ones.
        let [a, b] = [a, b].map(|own| {
            (axis + own.len())
                .checked_sub(rank)
                .map_or(1, |axis| own[axis])
        });
        let extent = if a == 1 { b } else { a };
        if b != 1 && b != extent {
            return None;
        }
        shape.push(extent);
        let within = |[i, j]: [usize; 2]| {
            (0..extent).map(move |index| [i * a + index % a, j * b + index % b])
        };
        pairs = pairs.into_iter().flat_map(within).collect();
    }
    Some((shape, pairs))
}

/// `pairs` says which matrices to multiply.
pub fn matmul(a: &[f64], b: &[f64], [m, k, n]: [usize; 3], pairs: &[[usize; 2]]) -> Vec<f64> {
    let mut products = vec![0.0; pairs.len() * m * n];
    for (index, sums) in products.chunks_mut(n.max(1)).enumerate() {
        let [i, j] = pairs[index / m];
        add_rows(sums, &a[(i * m + index % m) * k..][..k], &b[j * k * n..], n);
    }
    products
}

/// Adds to `sums` the start of each of the first rows of a matrix, times that row's factor.
pub(crate) fn add_rows(sums: &mut [f64], factors: &[f64], matrix: &[f64], row_len: usize) {
    for (row, factor) in matrix.chunks(row_len.max(1)).zip(factors) {
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += factor * value;
        }
    }
}
