//! One piece of PTX, loaded.

use std::sync::Arc;

use gputest_sim::{Kernel, Program};

use crate::backend::Backend;
use crate::compile::TYPE_PROBE;
use crate::error::{Error, Result};

/// A module is one unit for its source as it stands, and another for each template kernel that is instantiated.
pub(crate) struct Unit {
    pub ptx: String,
    pub program: Arc<Program>,
    /// The back end's number for it.
    pub id: usize,
    pub variables: Vec<Variable>,
}

pub(crate) struct Variable {
    pub symbol: String,
    pub address: u64,
    /// The bytes that it had when it was loaded.
    initial: Vec<u8>,
}

impl Variable {
    pub fn len(&self) -> usize {
        self.initial.len()
    }
}

impl Unit {
    pub fn load(backend: &dyn Backend, ptx: String, label: &str) -> Result<Self> {
        let refused = |error: Error| Error::new(error.kind(), format!("cannot load {label}: {error}"));
        let program = Arc::new(Program::parse(&ptx).map_err(|error| refused(error.into()))?);
        let id = backend.load(&ptx, &program).map_err(refused)?;
        let mut variables = Vec::new();
        // The compiler's own constants are numbered afresh in each unit, and never change.
        let is_the_users = |name: &str| !name.starts_with(['$', '.']) && !name.starts_with("__unnamed");
        for declared in program.variables().iter().filter(|variable| variable.size > 0 && is_the_users(&variable.name))
        {
            if let Some((address, len)) = backend.variable(id, &declared.name) {
                let mut initial = vec![0; len];
                backend.read(address, &mut initial)?;
                variables.push(Variable { symbol: declared.name.clone(), address, initial });
            }
        }
        Ok(Self { ptx, program, id, variables })
    }

    /// The user's kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.program.kernels().iter().filter(|kernel| !kernel.name.contains(TYPE_PROBE))
    }

    /// Gives `next` the values of this unit's variables, so that the units of a module act as one.
    pub fn hand_over(&self, next: &Self, backend: &dyn Backend) -> Result<()> {
        for from in &self.variables {
            let name = super::symbol::source_name(&from.symbol);
            let same = |to: &&Variable| super::symbol::is_called(&to.symbol, &name) && to.len() == from.len();
            if let Some(to) = next.variables.iter().find(same) {
                let mut bytes = vec![0; from.len()];
                backend.read(from.address, &mut bytes)?;
                // An initialiser may hold addresses, which differ from unit to unit.
                backend.write(to.address, if bytes == from.initial { &to.initial } else { &bytes })?;
            }
        }
        Ok(())
    }
}
