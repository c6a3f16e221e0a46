//! The memory and the registers that a finding names.

use std::fmt;
use std::sync::Arc;

/// A name that is put into words only if a report needs it.
#[derive(Clone)]
pub struct Label(pub Arc<dyn fmt::Display + Send + Sync>);

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Label {}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An argument, a variable or a register. A symbol is spelt as it is in the PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Object {
    /// One of the launch's [regions](crate::Region).
    Region {
        /// The name that the launch gave it.
        name: String,
        /// In bytes.
        element_size: usize,
    },
    /// Memory that host code has allocated.
    Allocation(Label),
    /// A variable in global or constant memory, by its symbol.
    ModuleVariable(String),
    /// A `__shared__` variable, by its symbol.
    SharedVariable(String),
    /// The `extern __shared__` arrays, by the symbol of the first.
    DynamicShared(String),
    /// A variable in local or parameter memory, by its symbol.
    LocalFrame(String),
    /// A register, by its name.
    Register(String),
    /// The flag that `add.cc` sets and `addc` reads.
    CarryFlag,
    /// The kernel's parameters.
    KernelParams,
    /// The memory in which cooperative groups keep the barrier of the whole grid.
    GridBarrier,
    /// A block that the kernel took from `malloc`.
    MallocBlock,
}

/// A byte in or near an [`Object`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectOffset {
    /// What the byte belongs to.
    pub object: Object,
    /// From the object's first byte.
    pub offset: i64,
}
