//! LLVM's text, between clang's two runs. It has what PTX does not say, such as the types of parameters.

use std::collections::HashMap;

use cpp_demangle::Symbol;

use super::parameter::OpenClParameter;
use crate::base::error::{Error, ErrorKind, Result};

/// The address spaces, as `kernel_arg_addr_space` numbers them.
const SPACES: [&str; 4] = ["", "global ", "constant ", "local "];

pub(super) struct KernelMetadata {
    pub name: String,
    pub parameters: Vec<OpenClParameter>,
    /// Its `reqd_work_group_size`, as `32, 1, 1`.
    pub required_size: Option<String>,
    /// Its `intel_reqd_sub_group_size`.
    sub_group_size: Option<String>,
}

impl KernelMetadata {
    /// Fails if the kernel is written for sub-groups that are no warps. clang would let that pass.
    pub fn require_warps(&self) -> Result<()> {
        let Some(size) = self.sub_group_size.as_ref().filter(|size| *size != "32") else {
            return Ok(());
        };
        let message = format!(
            "`{}` requires sub-groups of {size} work-items, and those of NVIDIA's cards have 32",
            self.name
        );
        Err(Error::new(ErrorKind::Compile, message))
    }
}

/// The symbol in a line that declares or defines a function.
fn function_name(line: &str) -> Option<&str> {
    let (name, _) = line.split_once('@')?.1.split_once('(')?;
    Some(name.trim_matches('"'))
}

/// Fails if the module calls a function that nothing defines.
pub(super) fn require_definitions(module: &str) -> Result<()> {
    let declarations = module.lines().filter(|line| line.starts_with("declare "));
    let missing: Vec<_> = declarations
        .filter_map(function_name)
        .filter(|name| !name.starts_with("llvm.") && *name != "vprintf")
        .map(|name| {
            let symbol = Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
            let text = symbol.and_then(|symbol| symbol.demangle().ok());
            let name = text.as_deref().unwrap_or(name);
            format!("`{name}` is called, and neither the source, libclc nor gputest defines it")
        })
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Compile, missing.join("\n")))
}

/// The module, with each call of one kernel by another marked for inlining. PTX has no such call.
pub(super) fn with_kernels_inlined(module: &str) -> String {
    let mark = |line: &str| match line.rsplit_once(") #") {
        Some((call, rest)) if call.starts_with("  ") && call.contains("call spir_kernel ") => {
            format!("{call}) alwaysinline #{rest}")
        }
        _ => line.to_owned(),
    };
    module.split_inclusive('\n').map(mark).collect()
}

pub(super) fn kernels(module: &str) -> Vec<KernelMetadata> {
    // Each is a line such as `!12 = !{i32 1, i32 3}` or `!14 = !{!"float*", !"int*"}`.
    let nodes: HashMap<_, _> = module
        .lines()
        .filter_map(|line| line.strip_suffix('}')?.split_once(" = !{"))
        .collect();
    let kernel = |line: &str| {
        let list = |key: &str| {
            let mut words = line.split(' ').skip_while(|word| *word != key);
            let items = nodes.get(words.nth(1)?)?.split_terminator(", ");
            let items = items.map(|item| item.trim_start_matches("i32 ").trim_matches(['!', '"']));
            Some(items.collect::<Vec<_>>())
        };
        let spaces = list("!kernel_arg_addr_space")?;
        let types = list("!kernel_arg_type")?;
        let base_types = list("!kernel_arg_base_type")?;
        let names = list("!kernel_arg_name")?;
        let parameter = |index: usize| {
            let space = SPACES.get(spaces[index].parse::<usize>().ok()?)?;
            Some(OpenClParameter {
                name: (*names.get(index)?).to_owned(),
                text: format!("{space}{}", types.get(index)?),
                cpp: cpp_type(base_types.get(index)?),
            })
        };
        Some(KernelMetadata {
            name: function_name(line)?.to_owned(),
            parameters: (0..spaces.len()).map(parameter).collect::<Option<_>>()?,
            required_size: list("!reqd_work_group_size").map(|size| size.join(", ")),
            sub_group_size: list("!intel_reqd_sub_group_size").map(|size| size.concat()),
        })
    };
    let definitions = module.lines().filter(|line| line.starts_with("define "));
    definitions.filter_map(kernel).collect()
}

/// The type in CUDA C++ that takes the same arguments, given a type with no typedefs in it, such as
/// `uint __attribute__((ext_vector_type(8)))*`. A vector's width is checked by its size alone.
fn cpp_type(base_type: &str) -> String {
    let pointers = "*".repeat(base_type.matches('*').count());
    let pointee = base_type.trim_end_matches('*');
    let atomic = pointee
        .strip_prefix("_Atomic(")
        .and_then(|rest| rest.strip_suffix(')'));
    let name = match pointee.split_once(" __attribute__((ext_vector_type") {
        Some(("half", _)) => "__half2".to_owned(),
        Some((element, _)) => format!("{element}4"),
        None => match atomic.unwrap_or(pointee) {
            "half" => "__half".to_owned(),
            name @ ("uchar" | "ushort" | "uint" | "ulong") => format!("unsigned {}", &name[1..]),
            name => name.to_owned(),
        },
    };
    name + &pointers
}
