//! Makes PTX that was never linked loadable. rustc, for one, leaves calls of `core`'s panic functions,
//! which a right kernel does not reach. A driver would refuse the whole module for them.

use std::collections::HashSet;

/// The functions that a driver defines, and how the names start of those in NVIDIA's libraries. A
/// kernel that calls one of those expects it to return.
const DRIVERS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
const NVIDIAS: [&str; 4] = ["cuda", "__cuda", "__nv", "cnp"];

/// The name in what follows `.func` or `call`, which is the first word after any results.
fn function_name(rest: &str) -> Option<&str> {
    let rest = rest.trim_start();
    let rest = match rest.strip_prefix('(') {
        Some(results) => results.split_once(')')?.1,
        None => rest,
    };
    let mut words = rest.split(|letter: char| letter.is_whitespace() || "(,;".contains(letter));
    words.find(|word| !word.is_empty())
}

/// The functions that are only ever declared `.extern`.
fn undefined_functions(ptx: &str) -> HashSet<&str> {
    let mut external = HashSet::new();
    let mut defined = HashSet::new();
    for (at, directive) in ptx.match_indices(".func") {
        let is_external = ptx[..at].trim_end().ends_with(".extern");
        let names = if is_external {
            &mut external
        } else {
            &mut defined
        };
        names.extend(function_name(&ptx[at + directive.len()..]));
    }
    external.retain(|name| {
        !defined.contains(name)
            && !DRIVERS.contains(name)
            && !NVIDIAS.iter().any(|start| name.starts_with(start))
    });
    external
}

/// The PTX, line for line, with a `trap` in the place of each call of an undefined function. A
/// finding quotes that line, so a comment there names the function.
pub(super) fn trap_at_undefined_calls(ptx: &str) -> String {
    let undefined = undefined_functions(ptx);
    let mut text = String::new();
    let mut copied = 0;
    for (at, opcode) in ptx.match_indices("call") {
        let before = &ptx[..at];
        let rest = &ptx[at + opcode.len()..];
        let rest = rest.strip_prefix(".uni").unwrap_or(rest);
        let starts_word =
            before.ends_with(|letter: char| letter.is_whitespace() || ";{:".contains(letter));
        if at >= copied
            && starts_word
            && rest.starts_with(|letter: char| letter.is_whitespace() || letter == '(')
            && let Some(name) = function_name(rest).filter(|name| undefined.contains(name))
            && !before
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.contains("//"))
            && let Some((statement, _)) = ptx[at..].split_once(';')
        {
            text += &ptx[copied..at];
            text += &format!("trap; /* calls the undefined function {name} */");
            text.extend(statement.matches('\n'));
            copied = at + statement.len() + 1;
        }
    }
    text + &ptx[copied..]
}
