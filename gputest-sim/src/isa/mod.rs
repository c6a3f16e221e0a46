//! Instructions that compute a value in each lane.

use crate::error::Result;
use crate::operation::{Combine, Operation};
use crate::syntax::{Instruction, Type};

/// `None` if the opcode is not one of these.
pub(crate) fn decode<'a>(_instruction: &Instruction<'a>) -> Option<Result<Operation<'a>>> {
    None
}

/// The function of `atom`, `red` or `redux` that a modifier such as `add` names, for a value in global memory or not.
pub(crate) fn combine(_operation: &str, _ty: Type, _global: bool) -> Option<Combine> {
    None
}
