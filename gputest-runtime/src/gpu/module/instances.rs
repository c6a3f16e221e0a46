//! The units of a module, which grow by one for each template that is instantiated.

use std::collections::HashMap;
use std::sync::Arc;

use super::entry::Entry;
use super::linker::Linker;
use super::unit::Unit;
use crate::backend::Backend;
use crate::base::error::Result;
use crate::compile::CompilePlan;

/// What a module has loaded and looked up so far.
#[derive(Default)]
pub(super) struct Instances {
    pub linker: Linker,
    /// The kernels, by their names in `launch!`.
    pub entries: HashMap<String, Arc<[Entry]>>,
    /// The copies of an OpenCL kernel, by its name and the sizes of its `local` arguments.
    pub with_local_arrays: HashMap<(String, Vec<usize>), Arc<Unit>>,
    /// The expressions that have been instantiated.
    names: Vec<String>,
    /// The unit that has taken the place of all earlier ones, if any has.
    pub whole: Option<Arc<Unit>>,
}

impl Instances {
    /// Loads PTX that was compiled to instantiate `name`.
    pub fn add(
        &mut self,
        name: &str,
        ptx: String,
        plan: &CompilePlan,
        backend: &dyn Backend,
    ) -> Result<Arc<Unit>> {
        let unit = Arc::new(self.linker.load_next(backend, ptx)?);
        self.names.push(name.to_owned());
        if !self.linker.lacks_functions() {
            return Ok(unit);
        }
        // One instance may call what another points to, such as a virtual function of an object
        // that the other made. So all are compiled together.
        let ptx = plan.compile(&self.names)?.ptx;
        let whole = Arc::new(self.linker.load_whole(backend, ptx)?);
        for entries in self.entries.values_mut() {
            *entries = entries.iter().map(|entry| entry.moved_to(&whole)).collect();
        }
        self.whole = Some(whole.clone());
        Ok(whole)
    }
}
