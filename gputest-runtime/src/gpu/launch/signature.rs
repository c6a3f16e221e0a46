//! Whether arguments fit the parameters of a kernel or of a host function.

use gputest_sim::Param;

use super::argument::{Argument, Passed};
use super::fields;
use crate::base::error::{Error, ErrorKind, Result};
use crate::gpu::module::{Entry, Module, ParamType};

/// One overload of a kernel or of a host function.
pub(super) trait Callee {
    /// What a message calls it, and a use of it.
    const NOUN: &str;
    const CALL: &str;

    fn parameters(&self) -> usize;

    /// The bytes that a parameter takes.
    fn size(&self, index: usize) -> usize;

    /// The C++ type of each parameter, if they are known.
    fn types(&self) -> Option<&[ParamType]>;

    /// Whether the parameters after the first `given` have defaults. `name` is the one in the call.
    fn has_defaults(&self, module: &Module, name: &str, given: usize) -> bool;

    /// Why a parameter cannot take an argument, whatever their types have in common.
    fn refusal(&self, _index: usize, _argument: &Argument) -> Option<&'static str> {
        None
    }

    fn spell_parameters(&self) -> String {
        spell(self.types().unwrap_or_default())
    }
}

fn spell(types: &[ParamType]) -> String {
    let texts: Vec<_> = types.iter().map(|cpp| cpp.text.as_str()).collect();
    texts.join(", ")
}

impl Callee for Entry {
    const NOUN: &str = "kernel";
    const CALL: &str = "launch";

    fn parameters(&self) -> usize {
        self.kernel.params.len()
    }

    fn size(&self, index: usize) -> usize {
        self.kernel.params[index].size
    }

    fn types(&self) -> Option<&[ParamType]> {
        self.types.as_deref()
    }

    fn has_defaults(&self, module: &Module, name: &str, given: usize) -> bool {
        module.default_arguments(name, self, given).is_some()
    }

    fn spell_parameters(&self) -> String {
        let in_ptx = |param: &Param| match param.ty {
            "b8" => format!(".b8[{}]", param.size),
            scalar => format!(".{scalar}"),
        };
        match &self.types {
            Some(types) => spell(types),
            None => Vec::from_iter(self.kernel.params.iter().map(in_ptx)).join(", "),
        }
    }
}

/// The overloads that `arguments`, each with its source text, fit. It fails if there are none.
pub(super) fn fitting<'c, C: Callee>(
    module: &Module,
    name: &str,
    overloads: &'c [C],
    arguments: &[(&str, Argument)],
) -> Result<Vec<&'c C>> {
    let misfit = |callee| misfit(module, name, callee, arguments);
    // Asking for a kernel's default arguments takes a compile, so it waits until nothing else fits.
    let takes_all = |callee: &&C| callee.parameters() == arguments.len();
    let (exact, others): (Vec<_>, _) = overloads.iter().partition(takes_all);
    for mut candidates in [exact, others] {
        candidates.retain(|callee| misfit(*callee).is_none());
        if !candidates.is_empty() {
            return Ok(candidates);
        }
    }
    let misfits: Vec<_> = overloads.iter().filter_map(misfit).collect();
    Err(Error::new(
        ErrorKind::Argument,
        misfits.join("\nor, in another overload, "),
    ))
}

fn wrong_field(
    module: &Module,
    argument: &Argument,
    cpp: &ParamType,
    noun: &str,
) -> Option<String> {
    let layout = argument.layout?;
    let is_buffer = matches!(argument.passed, Passed::Buffer { .. });
    if !cpp.parsed.may_be_struct(usize::from(is_buffer)) {
        return None;
    }
    let cause = fields::disagreement(
        &(layout.fields)(),
        &module.fields(cpp, layout.members),
        noun,
    )?;
    Some(format!(
        "is `{}` for `{}`, but {cause}",
        argument.describe(),
        cpp.text
    ))
}

fn problem<C: Callee>(
    module: &Module,
    callee: &C,
    index: usize,
    argument: &Argument,
) -> Option<String> {
    let noun = C::NOUN;
    let cpp = callee.types().map(|types| &types[index]);
    let local = cpp.filter(|cpp| cpp.is_local);
    match (&argument.passed, local) {
        (Passed::Local(0), Some(_)) => {
            return Some("has no bytes, which OpenCL refuses".to_owned());
        }
        (Passed::Local(_), None) => {
            return Some(
                "is `LocalMemory`, which only a `local` pointer of OpenCL C takes".to_owned(),
            );
        }
        (Passed::Local(_), _) | (_, None) => {}
        (_, Some(local)) => {
            return Some(format!(
                "is `{}`, but the kernel takes `{}`, for which pass `LocalMemory(bytes)`",
                argument.describe(),
                local.text
            ));
        }
    }
    let fits = cpp.is_none_or(|cpp| match argument.passed {
        Passed::Local(_) => true,
        Passed::Value => cpp.parsed.takes_value(&argument.shape),
        Passed::Null | Passed::Buffer { .. } => cpp.parsed.takes_pointer_to(&argument.shape),
    });
    let refusal = callee.refusal(index, argument);
    if !fits || refusal.is_some() {
        let reason = refusal
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        return Some(format!(
            "is `{}`, but the {noun} takes `{}`{reason}",
            argument.describe(),
            cpp?.text
        ));
    }
    let size = argument.bytes.len();
    if size != callee.size(index) {
        return Some(format!(
            "is `{}`, of {size} bytes, but the {noun} takes {}",
            argument.describe(),
            callee.size(index)
        ));
    }
    wrong_field(module, argument, cpp?, noun)
}

/// Explains why `arguments` do not fit. Gives nothing if they do.
fn misfit<C: Callee>(
    module: &Module,
    name: &str,
    callee: &C,
    arguments: &[(&str, Argument)],
) -> Option<String> {
    let [noun, call] = [C::NOUN, C::CALL];
    let given = arguments.len();
    let count = callee.parameters();
    let problems: Vec<_> =
        if given == count || given < count && callee.has_defaults(module, name, given) {
            let check = |(index, (text, argument)): (usize, &(&str, Argument))| {
                let problem = problem(module, callee, index, argument)?;
                Some(format!("argument {} (`{text}`) {problem}", index + 1))
            };
            arguments.iter().enumerate().filter_map(check).collect()
        } else {
            let plural = if count == 1 { "" } else { "s" };
            vec![format!(
                "the {noun} takes {count} argument{plural}, but the {call} gives {given}"
            )]
        };
    (!problems.is_empty()).then(|| {
        let given: Vec<_> = arguments
            .iter()
            .map(|(_, argument)| argument.describe())
            .collect();
        format!(
            "{}\n  {noun}: {name}({})\n  {call:>width$}: {name}({})",
            problems.join(";\n  "),
            callee.spell_parameters(),
            given.join(", "),
            width = noun.len(),
        )
    })
}
