//! PTX text as data. Nothing here knows what an instruction means.

mod instruction;
mod types;

pub(crate) use instruction::{Instruction, Modifiers, Operand};
pub(crate) use types::{Space, Type};
