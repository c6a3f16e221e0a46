//! Every loop of gputest that runs once for each element or byte. Depend on `gputest` instead.
//!
//! `cargo test` builds dependencies unoptimised, and a profile can only optimise whole crates. So
//! the loops live here, and the rest of the runtime builds quickly without optimisation.
//!
//! A loop must not be generic or `#[inline]`, because it would then be compiled in its caller's
//! crate. Element types are therefore passed as values ([`Dtype`]), and elements as bytes.
#![allow(
    missing_docs,
    reason = "only the runtime uses these items, and most fields name themselves"
)]

pub mod bytes;
pub mod compare;
pub mod data_pattern;
mod dtype;
mod fp8;
pub mod layout;
pub mod matrix;
mod poison;
pub mod random;
pub mod reference;
mod scalar;
pub mod sequences;
pub mod source_text;

pub use self::dtype::{Dtype, ElementKind, binade};
pub use self::fp8::{f8e4m3, f8e5m2};
pub use self::poison::{Poison, float_poison, poisoned_type};
pub use self::scalar::Scalar;

/// Whether this crate was compiled with optimisation, without which it is many times slower.
pub const OPTIMISED: bool = cfg!(optimised);
