//! A parsed PTX module, with each kernel's signature and, once it is needed, its decoded form.

use std::fmt;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::arch::Arch;
use crate::cluster::ClusterRules;
use crate::decode;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::Executable;
use crate::mode::Mode;
use crate::syntax::{Declaration, Excerpt, Function, PtxModule, Space, StorageClass};

/// A parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// The size in bytes.
    pub size: usize,
    /// The alignment in bytes.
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
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// The most threads that a block may have, from `.maxntid`.
    pub max_threads: Option<u32>,
    /// The only block that may be launched, from `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// The clusters that may be launched.
    pub cluster: ClusterRules,
}

/// A module's variable in global or constant memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// The name in the PTX.
    pub name: String,
    /// The size in bytes.
    pub size: usize,
    /// Whether it is in constant memory.
    pub is_constant: bool,
    /// Whether its initial value holds the address of a variable or a function.
    pub has_addresses: bool,
}

/// A PTX module. A function's body is read when a kernel that needs it is first decoded.
pub struct Program {
    pub(crate) module: PtxModule,
    kernels: Vec<Kernel>,
    entries: HashMap<String, KernelEntry>,
    variables: Vec<Variable>,
}

/// What is known of one kernel.
struct KernelEntry {
    /// An index into the program's kernels.
    kernel: usize,
    /// An index into the module's functions.
    function: usize,
    /// The decoded form for each [`Mode`].
    fast: OnceLock<Result<Executable>>,
    reference: OnceLock<Result<Executable>>,
    shared_bytes: OnceLock<Result<usize>>,
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("target", &self.target())
            .field("kernels", &self.kernels)
            .finish_non_exhaustive()
    }
}

impl Kernel {
    /// Where each parameter starts.
    pub fn param_offsets(&self) -> impl Iterator<Item = usize> {
        self.params.iter().scan(0, |end: &mut usize, param| {
            let start = end.next_multiple_of(param.align);
            *end = start + param.size;
            Some(start)
        })
    }

    fn new(function: &Function) -> Self {
        let param = |param: &Declaration| Param {
            size: param.size,
            align: param.align,
            ty: param.ty.name(),
        };
        Self {
            name: function.name.clone(),
            params: function.params.iter().map(param).collect(),
            max_threads: function
                .max_block
                .map(|block| block.into_iter().fold(1, u32::saturating_mul)),
            required_block: function.required_block,
            cluster: function.cluster,
        }
    }
}

impl Program {
    /// Reads the module's declarations.
    pub fn parse(text: &str) -> Result<Self> {
        let module = PtxModule::parse(text)?;
        let mut kernels = Vec::new();
        let mut entries = HashMap::default();
        for (index, function) in module.functions.iter().enumerate() {
            if function.is_kernel && function.body.is_some() {
                let entry = KernelEntry {
                    kernel: kernels.len(),
                    function: index,
                    fast: OnceLock::new(),
                    reference: OnceLock::new(),
                    shared_bytes: OnceLock::new(),
                };
                entries.insert(function.name.clone(), entry);
                kernels.push(Kernel::new(function));
            }
        }
        let defined = module.globals.iter().filter(|variable| !variable.external);
        let variables = defined
            .map(|variable| Variable {
                name: variable.name.clone(),
                size: variable.size,
                is_constant: variable.storage == StorageClass::Memory(Space::Const),
                has_addresses: !variable.relocations.is_empty(),
            })
            .collect();
        Ok(Self {
            module,
            kernels,
            entries,
            variables,
        })
    }

    fn entry(&self, kernel: &str) -> Result<&KernelEntry> {
        let unknown = || {
            Error::new(
                ErrorKind::InvalidLaunch,
                format!("the program has no kernel `{kernel}`"),
            )
        };
        self.entries.get(kernel).ok_or_else(unknown)
    }

    /// The kernel's decoded form for a mode, which is made on first use.
    pub(crate) fn executable(&self, kernel: &str, mode: Mode) -> Result<&Executable> {
        let entry = self.entry(kernel)?;
        let decoded = match mode {
            Mode::Fast => &entry.fast,
            Mode::Reference => &entry.reference,
        };
        decoded
            .get_or_init(|| decode::link(&self.module, entry.function, mode))
            .as_ref()
            .map_err(Error::clone)
    }

    /// The kernels, in the order of the text.
    #[must_use]
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this name in the PTX.
    #[must_use]
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.entries
            .get(name)
            .map(|entry| &self.kernels[entry.kernel])
    }

    /// The variables in global and constant memory.
    #[must_use]
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The names of the functions that are no kernels, whether defined or only declared.
    pub fn device_functions(&self) -> impl Iterator<Item = &str> {
        let functions = self.module.functions.iter();
        let on_device = functions.filter(|function| !function.is_kernel);
        on_device.map(|function| function.name.as_str())
    }

    /// The PTX.
    #[must_use]
    pub fn text(&self) -> &str {
        &self.module.text
    }

    /// The architecture that `.target` names.
    #[must_use]
    pub fn target(&self) -> Arch {
        self.module.target
    }

    /// As much of the PTX as an assembler needs for one kernel, or else all of it.
    pub fn excerpt(&self, only_kernel: Option<&str>) -> Result<Excerpt> {
        Excerpt::new(self.text(), only_kernel)
    }

    /// Checks that the simulator can run a kernel and all that it calls.
    pub fn decode(&self, kernel: &str) -> Result<()> {
        self.executable(kernel, Mode::Fast).map(drop)
    }

    /// The static shared memory of a kernel and all that it calls, whether or not it decodes.
    pub fn shared_bytes(&self, kernel: &str) -> Result<usize> {
        let entry = self.entry(kernel)?;
        entry
            .shared_bytes
            .get_or_init(|| decode::static_shared_bytes(&self.module, entry.function))
            .clone()
    }
}
