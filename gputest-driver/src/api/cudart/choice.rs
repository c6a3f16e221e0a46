//! Tells which of a library's PTX texts is a registered object's. Only the fatbin says so, and that is not read.

use std::collections::HashSet;
use std::sync::Arc;

use gputest_loops::source_text::find_symbols;
use gputest_sim::{Arch, Program};

/// The PTX of a symbol's object, among that of other objects and other targets. It is the one whose
/// names differ least from those that were registered, for the newest target that the card runs.
pub(super) fn choose<'a>(
    texts: &'a [Arc<str>],
    name: &str,
    registered: &HashSet<&str>,
    card: Arch,
) -> Result<&'a str, String> {
    let mut ranked = Vec::new();
    for text in texts {
        if find_symbols(text, &[name]).is_empty() {
            continue;
        }
        let program = Program::parse(text).map_err(|error| error.to_string())?;
        let kernels: Vec<_> = program
            .kernels()
            .iter()
            .map(|kernel| &*kernel.name)
            .collect();
        let variables = program.variables().iter().map(|variable| &*variable.name);
        let names = variables.chain(kernels.iter().copied());
        let shared = names.filter(|name| registered.contains(name)).count();
        let target = program.target();
        let is_specific = target != target.card();
        let fit = (shared, std::cmp::Reverse(kernels.len()));
        ranked.push((
            (fit, target.runs_on(card), target.sm(), is_specific),
            &**text,
        ));
    }
    let best = ranked.iter().max_by_key(|(rank, _)| rank);
    let &(rank, ptx) = best.ok_or_else(|| {
        let sm = card.sm();
        format!("it has no PTX, and the simulator runs only PTX. Give nvcc the flag -gencode=arch=compute_{sm},code=compute_{sm}")
    })?;
    let is_a_rival = |&(other, text): &(_, &str)| other == rank && !code_of(text).eq(code_of(ptx));
    if ranked.iter().any(is_a_rival) {
        return Err(
            "two files define kernels of the same names and different code, so rename one".into(),
        );
    }
    Ok(ptx)
}

/// The lines of PTX that do not depend on the file that it was compiled from.
fn code_of(ptx: &str) -> impl Iterator<Item = &str> {
    let is_about_the_file = |line: &str| {
        ["//", ".loc\t", ".loc ", ".file"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    ptx.lines()
        .map(str::trim)
        .filter(move |line| !is_about_the_file(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ptx(sm: u32, file: &str, kernels: &[&str], body: &str) -> Arc<str> {
        let mut text =
            format!(".version 8.0\n.target sm_{sm}\n.address_size 64\n.file 1 \"{file}\"\n");
        for kernel in kernels {
            text += &format!(".entry {kernel}()\n{{\n{body}\n}}\n");
        }
        text.into()
    }

    /// The index of the text for the first of the names.
    fn chosen(texts: &[Arc<str>], names: &[&str], sm: u32) -> Result<usize, String> {
        let ptx = choose(
            texts,
            names[0],
            &names.iter().copied().collect(),
            Arch::new(sm),
        )?;
        Ok(texts.iter().position(|text| &**text == ptx).unwrap())
    }

    #[test]
    fn an_objects_other_kernels_tell_namesakes_apart() {
        let texts = [&["fill", "sum"][..], &["fill"], &["fill", "scan"]]
            .map(|kernels| ptx(80, "a.cu", kernels, "ret;"));
        assert_eq!(chosen(&texts, &["fill", "sum"], 80), Ok(0));
        assert_eq!(chosen(&texts, &["fill"], 80), Ok(1));
        assert_eq!(chosen(&texts, &["fill", "scan"], 80), Ok(2));
    }

    #[test]
    fn the_newest_target_that_the_card_runs_is_taken() {
        let texts = [75, 90, 80].map(|sm| ptx(sm, "a.cu", &["fill"], "ret;"));
        assert_eq!(
            [75, 86, 90].map(|sm| chosen(&texts, &["fill"], sm)),
            [Ok(0), Ok(2), Ok(1)]
        );
    }

    #[test]
    fn namesakes_that_nothing_tells_apart_must_have_the_same_code() {
        let with = |body| {
            [
                ptx(80, "a.cu", &["fill"], "ret;"),
                ptx(80, "b.cu", &["fill"], body),
            ]
        };
        assert!(chosen(&with("ret;"), &["fill"], 80).is_ok());
        assert!(
            chosen(&with("trap;"), &["fill"], 80)
                .unwrap_err()
                .contains("rename one")
        );
    }

    #[test]
    fn a_kernel_with_no_ptx_gives_the_flag_for_it() {
        let refusal = chosen(&[ptx(80, "a.cu", &["fill"], "ret;")], &["sum"], 86).unwrap_err();
        assert!(refusal.ends_with("-gencode=arch=compute_86,code=compute_86"));
    }
}
