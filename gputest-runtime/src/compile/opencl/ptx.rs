//! Suits clang's PTX to a launch by CUDA's driver. It relies on clang's layout, which has a statement
//! on each line, apart from calls and the lists of parameters.

use std::fmt::Write;

use super::llvm::KernelMetadata;

pub(super) fn for_cuda(ptx: &str, kernels: &[KernelMetadata]) -> String {
    let mut text = String::new();
    let mut kernel = None;
    let mut is_in_header = false;
    for line in ptx.lines() {
        // Only debug sections could name these labels, and clang puts some in the middle of a call.
        if line.starts_with("$L__tmp") || line.starts_with("\t.section\t.debug_loc") {
            continue;
        }
        if let Some(rest) = line.strip_prefix(".visible .entry ") {
            let name = rest.split('(').next();
            kernel = kernels.iter().find(|kernel| Some(&*kernel.name) == name);
            is_in_header = true;
            kernel.inspect(|kernel| introduce(&mut text, kernel));
        } else if line == "{" && std::mem::take(&mut is_in_header) {
            let size = kernel.and_then(|kernel| kernel.required_size.as_ref());
            text.extend(size.map(|size| format!(".reqntid {size}\n")));
        }
        text += &with_constants_in_global_memory(line);
        text.push('\n');
        text.extend(kernel.and_then(|kernel| local_address(line, kernel)));
    }
    text
}

/// Writes what goes before a kernel: its parameters, and the arrays of its `local` pointers.
fn introduce(text: &mut String, kernel: &KernelMetadata) {
    for parameter in &kernel.parameters {
        let _ = writeln!(text, "{}", parameter.comment(&kernel.name));
        if parameter.is_local() {
            let _ = writeln!(text, "{}", parameter.declaration(&kernel.name, None));
        }
    }
}

/// A `constant` pointer may be a kernel's argument, and CUDA's buffers are all in global memory.
fn with_constants_in_global_memory(line: &str) -> String {
    if line.trim_start().starts_with(".file") {
        return line.to_owned();
    }
    line.replace(".const.", ".global.")
        .replace(".const ", ".global ")
}

/// What must follow a line that loads a `local` pointer's offset, to make that an address. The
/// optimiser narrows such a load if only the low bits are used.
fn local_address(line: &str, kernel: &KernelMetadata) -> Option<String> {
    let (ty, operands) = line.strip_prefix("\tld.param.")?.split_once(" \t")?;
    let (register, symbol) = operands.strip_suffix("];")?.split_once(", [")?;
    let index = symbol.strip_prefix(&kernel.name)?.strip_prefix("_param_")?;
    let parameter = kernel.parameters.get(index.parse::<usize>().ok()?)?;
    let bits = match register.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "%rd" if ty.ends_with("64") => 64,
        "%r" if ty.ends_with("32") => 32,
        _ => return None,
    };
    parameter.is_local().then(|| {
        format!(
            "\t{{\n\t.reg .b{bits} %array;\n\tmov.u{bits} %array, {};\n\t\
             add.s{bits} {register}, {register}, %array;\n\t}}\n",
            parameter.array(&kernel.name)
        )
    })
}
