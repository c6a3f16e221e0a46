//! Seeded input data, and the poison that fills an output.

mod bounds;
mod patterns;
mod poison;
mod rng;
mod uniform;

pub use self::bounds::Bounds;
pub use self::patterns::{every_bit_pattern, special_values};
pub(crate) use self::poison::{Poison, float_poison};
pub use self::rng::Rng;
pub(crate) use self::uniform::{Spread, Uniform};
