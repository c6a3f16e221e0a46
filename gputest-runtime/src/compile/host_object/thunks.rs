//! The C++ that follows a source, and hands its functions and variables to `support.cuh`.
//!
//! The address of an overloaded name has no type. So each overload's parameter list is declared again under a
//! name of its own, in the same namespace, and the compiler reads the types from that.

use std::fmt::Write;

use super::declarations::{Declaration, Entity};

/// Which of a source's host functions an object can call.
#[derive(Clone, Copy)]
pub(crate) enum Functions<'a> {
    /// All that are listed and are no templates.
    Plain,
    /// An instance of the listed templates of this name, with arguments such as `<float, 4>`.
    Instance { name: &'a str, arguments: &'a str },
    /// The one function that a C++ name stands for, listed or not.
    Named(&'a str),
}

pub(super) fn code(declarations: &[Declaration], functions: Functions) -> String {
    let mut code = include_str!("support.cuh").to_owned();
    let mut names = Vec::new();
    for (index, declaration) in declarations.iter().enumerate() {
        let name = declaration.name();
        let arguments = match (declaration.entity, functions) {
            (Entity::Variable, _) => {
                let own = declaration.path.last().unwrap_or(&name);
                let add = format!(
                    "static bool __gputest_{index} = ::__gputest_host::__add_variable({name:?}, {own});"
                );
                code += &beside(declaration, &add);
                continue;
            }
            (Entity::Function, Functions::Plain) if !declaration.is_template() => "",
            // Only its prototype may have a template's default arguments.
            (
                Entity::Function | Entity::Prototype,
                Functions::Instance {
                    name: wanted,
                    arguments,
                },
            ) if name == wanted && declaration.is_template() => arguments,
            _ => continue,
        };
        let caller = names
            .iter()
            .position(|known| *known == name)
            .unwrap_or_else(|| {
                write_caller(&mut code, names.len(), &format!("{name}{arguments}"));
                names.push(name.clone());
                names.len() - 1
            });
        let namesakes = declarations
            .iter()
            .filter(|other| other.path == declaration.path);
        let defaults = namesakes
            .map(|other| other.parameters.matches('=').count())
            .max();
        let add = add_function(caller, defaults.unwrap_or(0), &format!("{name}{arguments}"));
        write_overload(&mut code, index, declaration, arguments, &add);
    }
    if let Functions::Named(name) = functions {
        write_caller(&mut code, 0, name);
        let add = add_function(0, u16::MAX.into(), name);
        let _ = writeln!(code, "static bool __gputest_named = {add}, &::{name}, 0);");
    }
    code
}

/// A struct whose one function calls `name` with whatever it is given.
fn write_caller(code: &mut String, number: usize, name: &str) {
    let call = format!("::{name}(static_cast<_Given&&>(__given)...)");
    let _ = writeln!(
        code,
        "struct __gputest_caller_{number} {{ template <class... _Given> \
         static auto __call(_Given&&... __given) -> decltype({call}) {{ return {call}; }} }};"
    );
}

/// The call that adds an overload, up to its argument for the overload's type.
fn add_function(caller: usize, defaults: usize, name: &str) -> String {
    format!("::__gputest_host::__add_function<__gputest_caller_{caller}, {defaults}>({name:?}")
}

/// Template arguments that do not suit this overload leave it out.
fn write_overload(
    code: &mut String,
    index: usize,
    overload: &Declaration,
    arguments: &str,
    add: &str,
) {
    let Declaration {
        template,
        parameters,
        ..
    } = overload;
    let like = format!("__gputest_like_{index}");
    *code += &beside(
        overload,
        &format!("struct {like} {{ {template} static void __function{parameters}; }};"),
    );
    let name = overload.name();
    let scope = name.trim_end_matches(|letter| letter != ':');
    let keyword = if template.is_empty() { "" } else { "template " };
    let pointer = format!("decltype(&_Like::{keyword}__function{arguments})");
    let _ = writeln!(
        code,
        "template <class _Like, class _Pointer = {pointer}> bool __gputest_add_{index}(int) {{ return {add}, _Pointer(), 0); }}\n\
         template <class> bool __gputest_add_{index}(long) {{ return false; }}\n\
         static bool __gputest_{index} = __gputest_add_{index}<::{scope}{like}>(0);"
    );
}

/// A line of code in the namespace of a declaration.
fn beside(declaration: &Declaration, code: &str) -> String {
    let namespaces = declaration.path.iter().rev().skip(1);
    namespaces.fold(code.to_owned(), |code, name| {
        format!("namespace {name} {{ {code} }}")
    }) + "\n"
}
