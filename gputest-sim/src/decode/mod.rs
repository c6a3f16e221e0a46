//! Turns a kernel, and the functions that it reaches, into an executable of flat operations.
//!
//! From the top down:
//!
//! - `link` finds the functions, `function` walks the statements of one, and `instruction` hands
//!   each instruction to the decoder for its opcode.
//! - ALU and tensor instructions are decoded by `crate::isa` and `crate::tensor`. The others have a
//!   module here for each kind, such as `load_store` or `barrier`.
//! - `operand` resolves an operand to rows, and `builder` collects the operations.
//! - `names`, `frame`, `lines` and `linker` are the tables that those fill in.

mod async_copy;
mod atomic;
mod availability;
mod barrier;
mod builder;
mod bulk_copy;
mod call;
mod collective;
mod control;
mod frame;
mod function;
mod instruction;
mod lines;
mod link;
mod linker;
mod load_store;
mod mbarrier;
mod moves;
mod names;
mod operand;
mod qualifiers;
mod rows;
mod special;
mod static_shared;
mod warpgroup;

pub(crate) use lines::LineTracker;
pub(crate) use link::link;
pub(crate) use static_shared::static_shared_bytes;
