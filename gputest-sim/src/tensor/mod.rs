//! Tensor-core instructions.

use crate::error::Result;
use crate::operation::Collective;
use crate::syntax::Instruction;

/// `None` if the opcode is not one of these.
pub(crate) fn decode<'a>(_instruction: &Instruction<'a>) -> Option<Result<Collective<'a>>> {
    None
}
