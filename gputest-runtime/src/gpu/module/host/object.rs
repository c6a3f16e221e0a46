//! A shared object of a module's, with the variables that it has in common with the others.

use std::collections::HashMap;
use std::sync::Arc;

use gputest_driver::Holder;
use gputest_sim::Program;

use super::image::Image;
use super::library::{HostLibrary, Signature};
use super::supervisor::{runtime_of, supervise};
use crate::base::error::{Error, ErrorKind, Result};
use crate::compile::{Compiled, Runtime};
use crate::gpu::module::entry::ParamType;
use crate::gpu::probe;
use crate::gpu::state::GpuState;
use crate::gpu::symbol;

/// One overload of a host function, ready to call.
#[derive(Clone)]
pub(crate) struct HostFunction {
    pub types: Vec<ParamType>,
    /// A parameter that Rust cannot give has 0.
    pub sizes: Vec<usize>,
    /// How many parameters have no default.
    pub required: usize,
    pub result: ParamType,
    /// It is 0 unless Rust can take the result.
    pub result_size: usize,
    /// The index of its object in the module, and its own in that object.
    pub(super) place: (usize, usize),
}

impl HostFunction {
    fn new(signature: &Signature, place: (usize, usize)) -> Self {
        let parse = |(mangled, _): &(String, usize)| ParamType::new(symbol::type_name(mangled));
        let parameters = &signature.types[1..];
        Self {
            types: parameters.iter().map(parse).collect(),
            sizes: parameters.iter().map(|(_, size)| *size).collect(),
            required: signature.required,
            result: parse(&signature.types[0]),
            result_size: signature.types[0].1,
            place,
        }
    }
}

/// A variable as every object of a module knows it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum VariableName {
    Host(String),
    /// This is its [identity](symbol::identity).
    Device(String),
}

pub(super) type Values = HashMap<VariableName, Vec<u8>>;

/// An object's own copy of a variable.
struct Copy {
    index: usize,
    name: VariableName,
    /// What it held when the object was last called.
    held: Option<Vec<u8>>,
}

pub(super) struct HostObject {
    gpu: Arc<GpuState>,
    /// It is `None` only while the object is dropped.
    library: Option<HostLibrary>,
    pub image: Arc<Image>,
    copies: Vec<Copy>,
}

impl HostObject {
    pub fn load(gpu: &Arc<GpuState>, holder: Holder, label: &str, built: Compiled) -> Result<Self> {
        let program = Program::parse(&built.ptx)?;
        let image = Image::new(built, holder);
        let runtime = runtime_of(gpu);
        if runtime == Runtime::Simulated {
            probe::install();
            gputest_driver::libraries::serve_launchers().map_err(|cause| {
                Error::new(
                    ErrorKind::Device,
                    format!("the simulator cannot be loaded as a library: {cause}"),
                )
            })?;
        }
        let library = supervise(gpu, label, &image, &[], || {
            Ok(HostLibrary::load(&image.binary, runtime))
        })??;
        image.base.get_or_init(|| library.base());
        // An address in an initial value means nothing in another copy of the program.
        let is_plain = |symbol: &str| {
            let mut variables = program.variables().iter();
            variables.any(|variable| variable.name == symbol && !variable.has_addresses)
                && !symbol::is_of_a_library(symbol)
        };
        let copies = library
            .variables()
            .enumerate()
            .filter_map(|(index, variable)| {
                let name = if variable.is_on_device {
                    VariableName::Device(
                        is_plain(&variable.name).then(|| symbol::identity(&variable.name))?,
                    )
                } else {
                    VariableName::Host(variable.name)
                };
                Some(Copy {
                    index,
                    name,
                    held: None,
                })
            });
        Ok(Self {
            gpu: gpu.clone(),
            copies: copies.collect(),
            library: Some(library),
            image,
        })
    }

    /// Each overload with its name, for the object that has this index in its module.
    pub fn functions(&self, object: usize) -> Vec<(String, HostFunction)> {
        let signatures = self
            .library
            .iter()
            .flat_map(HostLibrary::signatures)
            .enumerate();
        let function = |(index, signature): (usize, Signature)| {
            let function = HostFunction::new(&signature, (object, index));
            (signature.name, function)
        };
        signatures.map(function).collect()
    }

    pub fn variables(&self) -> impl Iterator<Item = &VariableName> {
        self.copies.iter().map(|copy| &copy.name)
    }

    /// How a call left with no destructor run, if one has.
    pub fn stopped(&self) -> Option<&str> {
        self.library.as_ref()?.stopped.as_deref()
    }

    /// Calls an overload with the variables set to `values`, and puts in `changed` those that it changes. It must
    /// run under [`supervise`].
    pub fn call(
        &mut self,
        overload: usize,
        arguments: &[&[u8]],
        values: &Values,
        changed: &mut Values,
    ) -> Result<Vec<u8>, String> {
        let library = self.library.as_mut().expect("it is loaded");
        for copy in &mut self.copies {
            match values.get(&copy.name) {
                Some(value) if copy.held.as_ref() == Some(value) => {}
                Some(value) => copy.held = library.write(copy.index, value).then(|| value.clone()),
                // An initial value may point into this object, so it is passed on only once it has changed.
                None => copy.held = copy.held.take().or_else(|| library.read(copy.index)),
            }
        }
        let ending = library.call(overload, arguments);
        for copy in &mut self.copies {
            if let Some(value) = library
                .read(copy.index)
                .filter(|value| copy.held.as_ref() != Some(value))
            {
                changed.insert(copy.name.clone(), value.clone());
                copy.held = Some(value);
            }
        }
        ending
    }
}

impl Drop for HostObject {
    fn drop(&mut self) {
        let library = self.library.take();
        let unload = || {
            drop(library);
            Ok(())
        };
        let _ = supervise(&self.gpu, "a destructor", &self.image, &[], unload);
    }
}
