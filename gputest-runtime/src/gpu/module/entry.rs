//! A kernel that has been found.

use std::sync::{Arc, OnceLock};

use gputest_sim::Kernel;

use super::cpp_type::CppType;
use super::unit::Unit;
use crate::base::error::Result;
use crate::compile::OpenClParameter;
use crate::gpu::symbol;

/// A kernel that is ready to launch.
pub(crate) struct Entry {
    pub unit: Arc<Unit>,
    pub kernel: Kernel,
    /// The C++ type of each parameter, where they are known.
    pub types: Option<Arc<[ParamType]>>,
    /// On the simulator, what the assembler has said of it since its first launch.
    pub registers: OnceLock<Result<Option<u32>>>,
}

/// The C++ type of one parameter. It is parsed once, since every launch is checked against it.
#[derive(Clone)]
pub(crate) struct ParamType {
    pub text: String,
    pub parsed: CppType,
    /// Whether it is a `local` pointer of OpenCL C.
    pub is_local: bool,
}

impl ParamType {
    pub(super) fn new(text: String) -> Self {
        Self {
            parsed: CppType::parse(&text),
            is_local: false,
            text,
        }
    }

    fn of_opencl(parameter: OpenClParameter) -> Self {
        Self {
            parsed: CppType::parse(&parameter.cpp),
            is_local: parameter.is_local(),
            text: parameter.text,
        }
    }
}

impl Entry {
    pub(super) fn new(unit: &Arc<Unit>, kernel: &Kernel, typed_symbol: Option<&str>) -> Self {
        let types: Option<Arc<[_]>> = match typed_symbol {
            Some(symbol) => symbol::param_types(symbol)
                .map(|types| types.into_iter().map(ParamType::new).collect()),
            None => {
                let parameters = OpenClParameter::list(&unit.ptx, &kernel.name);
                Some(parameters.into_iter().map(ParamType::of_opencl).collect())
            }
        };
        let types = types.filter(|types| types.len() == kernel.params.len());
        Self {
            unit: unit.clone(),
            kernel: kernel.clone(),
            types,
            registers: OnceLock::new(),
        }
    }

    /// The same kernel, from `unit` if that has it.
    pub(super) fn moved_to(&self, unit: &Arc<Unit>) -> Self {
        let identity = symbol::identity(&self.kernel.name);
        let mut kernels = unit.kernels();
        let (unit, kernel) = match kernels.find(|kernel| symbol::identity(&kernel.name) == identity)
        {
            Some(kernel) => (unit, kernel),
            None => (&self.unit, &self.kernel),
        };
        Self {
            unit: unit.clone(),
            kernel: kernel.clone(),
            types: self.types.clone(),
            registers: OnceLock::new(),
        }
    }
}
