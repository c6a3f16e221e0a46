//! A parsed PTX module.

use crate::error::{Error, Result};

/// A parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// In bytes.
    pub size: usize,
    /// In bytes.
    pub align: usize,
    /// The PTX type without its dot, such as `u64`. A struct is an array of `b8`.
    pub ty: &'static str,
}

/// The signature of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name in the PTX.
    pub name: String,
    /// In order.
    pub params: Vec<Param>,
    /// The most threads that a block may have, from `.maxntid`.
    pub max_threads: Option<u32>,
    /// The only block that may be launched, from `.reqntid`.
    pub required_block: Option<[u32; 3]>,
}

/// A module's variable in global or constant memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// The name in the PTX.
    pub name: String,
    /// In bytes.
    pub size: usize,
}

/// A PTX module. A function's body is read when a kernel that needs it is first decoded.
#[derive(Debug)]
pub struct Program {
    kernels: Vec<Kernel>,
    variables: Vec<Variable>,
    target: u32,
}

impl Program {
    /// Reads the module's declarations.
    pub fn parse(_text: &str) -> Result<Self> {
        Err(Error::unsupported("the parser is not written yet"))
    }

    /// The kernels, in the order of the text.
    #[must_use]
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this name in the PTX.
    #[must_use]
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The variables in global and constant memory.
    #[must_use]
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The architecture that `.target` names: 80 for `sm_80`.
    #[must_use]
    pub fn target(&self) -> u32 {
        self.target
    }

    /// Checks that the simulator can run a kernel and all that it calls.
    pub fn decode(&self, _kernel: &str) -> Result<()> {
        Err(Error::unsupported("the decoder is not written yet"))
    }

    /// The static shared memory of a kernel and all that it calls, whether or not it decodes.
    pub fn shared_bytes(&self, _kernel: &str) -> Result<usize> {
        Err(Error::unsupported("the decoder is not written yet"))
    }
}
