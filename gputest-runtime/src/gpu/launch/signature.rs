//! Whether arguments fit a kernel's parameters.

use gputest_sim::Param;

use super::argument::{Argument, Passed};
use super::fields;
use crate::gpu::module::{Entry, Module, ParamType};

fn wrong_field(module: &Module, argument: &Argument, cpp: &ParamType) -> Option<String> {
    let layout = argument.layout?;
    let is_buffer = matches!(argument.passed, Passed::Buffer { .. });
    if !cpp.parsed.may_be_struct(usize::from(is_buffer)) {
        return None;
    }
    let cause = fields::disagreement(&(layout.fields)(), &module.fields(cpp, layout.members))?;
    Some(format!(
        "is `{}` for `{}`, but {cause}",
        argument.describe(),
        cpp.text
    ))
}

fn problem(argument: &Argument, param: &Param, cpp: Option<&ParamType>) -> Option<String> {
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
    let size = argument.bytes.len();
    if !fits {
        return Some(format!(
            "is `{}`, but the kernel takes `{}`",
            argument.describe(),
            cpp?.text
        ));
    }
    (size != param.size).then(|| {
        format!(
            "is `{}`, of {size} bytes, but the kernel takes {}",
            argument.describe(),
            param.size
        )
    })
}

/// Explains why `arguments`, each with its source text, do not fit. Gives nothing if they do.
pub(super) fn misfit(
    module: &Module,
    name: &str,
    entry: &Entry,
    arguments: &[(&str, Argument)],
) -> Option<String> {
    let params = &entry.kernel.params;
    let cpp = |index: usize| Some(&entry.types.as_ref()?[index]);
    let has_defaults = || {
        module
            .default_arguments(name, entry, arguments.len())
            .is_some()
    };
    let problems: Vec<_> =
        if arguments.len() == params.len() || arguments.len() < params.len() && has_defaults() {
            let check = |(index, (text, argument)): (usize, &(&str, Argument))| {
                let problem = problem(argument, &params[index], cpp(index))
                    .or_else(|| wrong_field(module, argument, cpp(index)?))?;
                Some(format!("argument {} (`{text}`) {problem}", index + 1))
            };
            arguments.iter().enumerate().filter_map(check).collect()
        } else {
            let plural = if params.len() == 1 { "" } else { "s" };
            vec![format!(
                "the kernel takes {} argument{plural}, but the launch gives {}",
                params.len(),
                arguments.len()
            )]
        };
    (!problems.is_empty()).then(|| {
        let in_ptx = |param: &Param| match param.ty {
            "b8" => format!(".b8[{}]", param.size),
            scalar => format!(".{scalar}"),
        };
        let takes: Vec<_> = match &entry.types {
            Some(types) => types.iter().map(|cpp| cpp.text.clone()).collect(),
            None => params.iter().map(in_ptx).collect(),
        };
        let takes = takes.join(", ");
        let given = arguments
            .iter()
            .map(|(_, argument)| argument.describe())
            .collect::<Vec<_>>()
            .join(", ");
        format!(
            "{}\n  kernel: {name}({takes})\n  launch: {name}({given})",
            problems.join(";\n  ")
        )
    })
}
