//! The tables that all of a kernel's functions share: inputs, callees and shared variables.

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::ir::{DecodedFunction, Executable, Input, Reg, SharedVariable};
use crate::limits::RESERVED_SHARED_BYTES;
use crate::placement::{self, Placed};
use crate::syntax::{Declaration, PtxModule};
use crate::{address, limits};

/// Dynamic shared memory is at least this aligned.
const DYNAMIC_SHARED_ALIGN: usize = 16;

/// An executable that is being built. Each thing gets its index when it is first named.
pub(super) struct Linker {
    pub executable: Executable,
    inputs: HashMap<Input, Reg>,
    /// For each function of the module, its index in the executable.
    functions: Vec<Option<usize>>,
    /// For each shared variable of the module, its index in the executable.
    module_shared: Vec<Option<usize>>,
    /// The shared variable at which every `extern` array starts.
    dynamic_shared: Option<usize>,
    /// The shared variables that the kernel itself declares.
    pub kernel_shared: Vec<usize>,
    /// The instructions so far that the simulator lacks.
    pub refusals: Vec<Error>,
}

impl Linker {
    pub fn new(module: &PtxModule) -> Self {
        Self {
            executable: Executable::default(),
            inputs: HashMap::default(),
            functions: vec![None; module.functions.len()],
            module_shared: vec![None; module.shared.len()],
            dynamic_shared: None,
            kernel_shared: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// The index in the executable of a function of the module, which is decoded in its turn.
    #[inline(never)]
    pub fn function(&mut self, module_index: usize) -> usize {
        *self.functions[module_index].get_or_insert_with(|| {
            self.executable.functions.push(DecodedFunction {
                module_index,
                ..DecodedFunction::default()
            });
            self.executable.functions.len() - 1
        })
    }

    /// The row that holds an input.
    #[inline(never)]
    pub fn input(&mut self, input: Input) -> Reg {
        *self.inputs.entry(input).or_insert_with(|| {
            self.executable.inputs.push(input);
            Reg::input(self.executable.inputs.len() - 1)
        })
    }

    /// The index of the module's shared variable with this index.
    pub fn module_shared(&mut self, module: &PtxModule, index: usize) -> Result<usize> {
        if let Some(variable) = self.module_shared[index] {
            return Ok(variable);
        }
        let variable = self.declare_shared(&module.shared[index])?;
        Ok(*self.module_shared[index].insert(variable))
    }

    /// Gives a shared variable its index.
    pub fn declare_shared(&mut self, declared: &Declaration) -> Result<usize> {
        let mut variable = SharedVariable {
            name: declared.name.clone(),
            size: Some(declared.size),
            align: declared.align,
            line: declared.line,
            offset: 0,
            skew: 0,
        };
        if !declared.external {
            return self.add_shared(variable);
        }
        if let Some(index) = self.dynamic_shared {
            let align = &mut self.executable.shared[index].align;
            *align = declared.align.max(*align);
            return Ok(index);
        }
        variable.size = None;
        variable.align = variable.align.max(DYNAMIC_SHARED_ALIGN);
        let index = self.add_shared(variable)?;
        Ok(*self.dynamic_shared.insert(index))
    }

    /// The index of the shared memory that the driver sets aside, and cooperative groups use.
    pub fn reserved_shared(&mut self) -> Result<usize> {
        let index = match self.executable.reserved_shared {
            Some(index) => index,
            None => self.add_shared(SharedVariable {
                name: "reserved_smem".to_owned(),
                size: Some(RESERVED_SHARED_BYTES),
                align: RESERVED_SHARED_BYTES,
                line: 0,
                offset: 0,
                skew: 0,
            })?,
        };
        self.executable.reserved_shared = Some(index);
        Ok(index)
    }

    #[inline(never)]
    fn add_shared(&mut self, variable: SharedVariable) -> Result<usize> {
        let index = self.executable.shared.len();
        if index == address::SHARED_WINDOWS || variable.size > Some(limits::SHARED_BYTES) {
            return Err(Error::limit(format!(
                "a kernel may have {} shared variables, and {} bytes in them",
                address::SHARED_WINDOWS,
                limits::SHARED_BYTES
            )));
        }
        self.executable.shared.push(variable);
        Ok(index)
    }

    /// Places the static shared variables, once every function is decoded. The kernel's own come
    /// first, and the rest follow in the order of the text.
    pub fn place_shared(&mut self, is_debug: bool) {
        let reserved = self.executable.reserved_shared;
        let mut variables = Vec::new();
        for (index, variable) in self.executable.shared.iter_mut().enumerate() {
            if let Some(size) = variable.size
                && Some(index) != reserved
            {
                variables.push(Placed {
                    size,
                    align: variable.align,
                    rank: if self.kernel_shared.contains(&index) {
                        0
                    } else {
                        variable.line
                    },
                    offset: &mut variable.offset,
                });
            }
        }
        // With `-G`, a variable that other kernels may use has a place that depends on them.
        // Each is then given the benefit of the doubt.
        if is_debug && variables.iter().any(|variable| variable.rank != 0) {
            for variable in &mut variables {
                variable.align = variable.align.max(DYNAMIC_SHARED_ALIGN);
            }
        }
        placement::place(variables, is_debug);
        self.skew_shared();
    }

    /// A swizzle depends on ten bits of an address, and a matrix descriptor holds only eighteen. In a
    /// kernel that has either, those bits of each variable's address are what they are on a GPU.
    fn skew_shared(&mut self) {
        let executable = &mut self.executable;
        let sees_addresses = executable
            .ops
            .iter()
            .any(|op| op.kind.sees_shared_addresses());
        let dynamic_offset = executable.dynamic_shared_offset();
        for (index, variable) in executable.shared.iter_mut().enumerate() {
            variable.skew = match variable.size {
                _ if !sees_addresses || Some(index) == executable.reserved_shared => {
                    address::skew(variable.offset)
                }
                Some(_) => RESERVED_SHARED_BYTES + variable.offset,
                None => RESERVED_SHARED_BYTES + dynamic_offset,
            };
        }
    }
}
