//! PTX text as data. Nothing here knows what an instruction means.
//!
//! Parsing is lazy, since a library's PTX may hold thousands of kernels of which a test runs one.
//! [`PtxModule::parse`] reads only the top level. It passes over each function's body by counting
//! braces, and keeps a bookmark to it. [`PtxModule::body`] parses the statements from that bookmark
//! when a kernel first needs the function, so a mistake in a body is reported only then.
//!
//! The parser is recursive descent with one token of lookahead. It has no state but the lexer's, so
//! each file adds its part of the grammar to `Lexer` as methods.

mod body;
mod declaration;
mod excerpt;
mod expression;
mod function;
mod instruction;
mod lexer;
mod modifiers;
mod module;
mod operand;
mod types;

pub(crate) use body::{NamedGuard, SourcePosition, Statement};
pub(crate) use declaration::{Declaration, StorageClass};
pub use excerpt::Excerpt;
pub(crate) use function::Function;
pub(crate) use instruction::Instruction;
pub(crate) use modifiers::Modifiers;
pub(crate) use module::{PtxModule, Symbol};
pub(crate) use operand::Operand;
pub(crate) use types::{Space, Type};
