//! Names what a source has that is particular to AMD.

use super::headers::HEADERS;
use crate::base::error::{Error, ErrorKind, Result};

const MAPPING: &str = "gputest maps HIP to CUDA, as HIP does on NVIDIA's cards";
const GUARD: &str = "Put it under `#ifdef __HIP_PLATFORM_AMD__`, with a portable form beside it.";

/// How the names start that only AMD's compiler, or its form of HIP, has.
const NAMES: [&str; 8] = [
    "__builtin_amdgcn_",
    "__builtin_nontemporal_",
    "__hip_atomic_",
    "__ockl_",
    "__ocml_",
    "__AMDGCN_",
    "gcnArch",
    "hipExt",
];
/// How the headers of ROCm's libraries start.
const LIBRARIES: [&str; 18] = [
    "rocblas",
    "rocprim",
    "rocwmma",
    "rocrand",
    "rocfft",
    "rocsparse",
    "rocsolver",
    "rocm",
    "hipblas",
    "hipcub",
    "hiprand",
    "hipfft",
    "hipsparse",
    "hipsolver",
    "miopen/",
    "rccl",
    "ck/",
    "ck_tile/",
];
/// How GCN's instructions start. None of PTX's does.
const INSTRUCTIONS: [&str; 7] = ["s_", "v_", "ds_", "buffer_", "global_", "flat_", "scratch_"];

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter| !is_in_name(letter))
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// The GCN instruction that starts a statement of some assembly. A label of PTX may look like one.
fn instruction_in(assembly: &str) -> Option<&str> {
    let statements = assembly.split(';').filter(|statement| {
        let after_name = statement.trim_start().trim_start_matches(is_in_name);
        !after_name.trim_start().starts_with(':')
    });
    let mut opcodes = statements.filter_map(|statement| statement.split_whitespace().next());
    opcodes.find(|opcode| starts_with_any(opcode, &INSTRUCTIONS))
}

fn assembly_refusal(what: &str) -> String {
    format!("{what} is AMD's GCN assembly. {MAPPING}, where inline assembly is PTX. {GUARD}")
}

/// The sentence for a compiler's log, if the cause is AMD's. `missing_header` is one that the log
/// says is not there.
pub(in crate::compile) fn hint(log: &str, missing_header: Option<&str>) -> Option<String> {
    if let Some(header) = missing_header {
        let ours = HEADERS.iter().map(|(name, _)| format!("`{name}`"));
        return if header.starts_with("hip/") {
            let ours = ours.collect::<Vec<_>>().join(", ");
            Some(format!("{MAPPING}, and has no `{header}`. It has {ours}."))
        } else {
            starts_with_any(header, &LIBRARIES).then(|| {
                format!("`{header}` belongs to a library of AMD's ROCm. {MAPPING}, and has none of those.")
            })
        };
    }
    let errors = || log.lines().filter(|line| line.contains("error"));
    if let Some(name) = errors()
        .flat_map(words)
        .find(|word| starts_with_any(word, &NAMES))
    {
        return Some(format!(
            "`{name}` is particular to AMD's cards, and {MAPPING}. {GUARD}"
        ));
    }
    // The compiler stops at a constraint for a vector or a scalar register.
    errors().find(|line| {
        line.contains("constraint") && (line.contains("'v'") || line.contains("'s'"))
    })?;
    let instruction = log.split('"').find_map(instruction_in);
    let what = instruction.map_or("This".to_owned(), |opcode| format!("`{opcode}`"));
    Some(assembly_refusal(&what))
}

/// Fails if PTX has GCN's instructions in it. A compiler copies inline assembly without reading it.
pub(in crate::compile) fn refuse_assembly(ptx: &str) -> Result<()> {
    let blocks = ptx.split("// begin inline asm").skip(1);
    let mut blocks = blocks.filter_map(|rest| rest.split("// end inline asm").next());
    match blocks.find_map(instruction_in) {
        Some(opcode) => Err(Error::new(
            ErrorKind::Compile,
            assembly_refusal(&format!("`{opcode}`")),
        )),
        None => Ok(()),
    }
}
