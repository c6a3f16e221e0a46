//! The operations that read or write memory.

use super::register::Reg;
use crate::memory_model::Semantics;
use crate::operation::Combine;
use crate::syntax::{Space, Type};

/// An `[address]` operand: the two words of a base, and a constant to add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub space: Space,
    pub low: Reg,
    pub high: Reg,
    pub offset: i64,
}

/// A load or a store.
pub(crate) struct LoadStore {
    pub address: Address,
    pub semantics: Semantics,
    /// A row for each piece. A piece is an element, or one word of a wider element.
    pub rows: Vec<Reg>,
    /// The size of a piece, which is 1, 2 or 4.
    pub piece_bytes: usize,
    /// Whether a load extends a narrow piece by its sign.
    pub signed: bool,
}

/// The modifier of `atom` or `red` that names its operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AtomicOperator {
    Exchange,
    CompareAndSwap,
    Add,
    Increment,
    Decrement,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// How an atomic computes the value that it stores.
#[derive(Clone, Copy)]
pub(crate) enum Update {
    Exchange,
    CompareAndSwap,
    /// The hardware adds floats differently in shared and in global memory, so each has a function.
    Combine {
        shared: Combine,
        global: Combine,
    },
}

/// `atom` or `red`.
pub(crate) struct Atomic {
    pub address: Address,
    pub semantics: Semantics,
    pub operator: AtomicOperator,
    pub update: Update,
    pub ty: Type,
    /// The rows of each element in turn. `red` has no results.
    pub results: Vec<Reg>,
    /// Whether anything else in the function names a register of `results`. Compilers write `atom`
    /// even when its result is unused.
    pub result_is_read: bool,
    pub operands: Vec<Reg>,
    /// The values that `cas` compares with. Other operators have none.
    pub expected: Vec<Reg>,
}
