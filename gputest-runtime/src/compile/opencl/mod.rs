//! OpenCL C, through clang and libclc.
//!
//! clang runs twice. The first run links the built-in functions and gives LLVM's text, whose metadata
//! have each kernel's parameters. The second gives PTX, which `ptx` then suits to CUDA's driver.

mod clang;
mod llvm;
mod parameter;
mod ptx;

pub(super) use self::clang::compile;
pub(crate) use self::clang::installation;
pub(crate) use self::parameter::{OpenClParameter, with_sized_arrays};
