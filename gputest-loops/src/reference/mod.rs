//! The loops of `gputest::reference`, on f64 values in row-major order.

mod attention;
mod convolution;
mod lanes;
mod products;

pub use self::attention::{AttentionShape, Mask};
pub use self::convolution::ConvolutionShape;
pub use self::lanes::{Lanes, Reduction, normalise};
pub(crate) use self::products::add_rows;
pub use self::products::{broadcast, matmul};
use crate::dtype::Dtype;

pub fn widen(dtype: Dtype, bytes: &[u8]) -> Vec<f64> {
    let indices = 0..bytes.len() / dtype.size();
    indices
        .map(|index| dtype.to_f64(dtype.load(bytes, index)))
        .collect()
}
