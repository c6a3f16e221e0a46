//! Joins the PTX of files that were compiled with `-rdc=true` into one module. The `cc` crate compiles
//! every library of more than one `.cu` file in that way, and NVIDIA's linker gives only machine code.
//!
//! Each unit is cut into its top-level items, and these are put together as a linker would:
//!
//! - A name that is private to its unit gets a suffix if another unit has that name too.
//! - A strong definition takes the place of weak ones, of which the first is otherwise kept.
//! - PTX declares before it uses, so prototypes come first, then variables, and then bodies.
//! - Source files and the names of inlined functions are numbered anew. The other sections for debuggers
//!   are dropped, as nothing here reads them.
//!
//! Only what cuobjdump prints comes here. It has no comments, and each item starts a line.

use std::collections::{HashMap, HashSet};

use gputest_loops::source_text::find_symbols;

use crate::base::error::{Error, ErrorKind, Result};

/// Starts the label of an inlined function's name, in the section `.debug_str`.
const NAME_LABEL: &str = "$L__info_string";
/// The directives that end with their line.
const ONE_LINE: [&str; 4] = [".version", ".target", ".address_size", ".file"];

#[derive(Clone, Copy, PartialEq)]
enum Linkage {
    Extern,
    Weak,
    Visible,
    Private,
}

/// A declaration or a definition of a function or a variable.
struct Item<'a> {
    text: &'a str,
    name: &'a str,
    linkage: Linkage,
    is_function: bool,
}

impl<'a> Item<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let linkage = match text.split_whitespace().next()? {
            ".extern" => Linkage::Extern,
            ".weak" | ".common" => Linkage::Weak,
            ".visible" => Linkage::Visible,
            ".section" | ".pragma" => return None,
            directive if ONE_LINE.contains(&directive) => return None,
            _ => Linkage::Private,
        };
        // The name is the first word outside parentheses that is neither a directive nor a number.
        let mut depth = 0;
        let mut is_function = false;
        for piece in text.split_inclusive(|letter| !is_in_a_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_in_a_word(letter));
            is_function |= [".func", ".entry"].contains(&word);
            if depth == 0 && word.starts_with(|first: char| first != '.' && !first.is_ascii_digit())
            {
                return Some(Self {
                    text,
                    name: word,
                    linkage,
                    is_function,
                });
            }
            depth += i32::from(piece.ends_with('(')) - i32::from(piece.ends_with(')'));
        }
        None
    }

    fn is_definition(&self) -> bool {
        self.linkage != Linkage::Extern && (!self.is_function || self.text.ends_with('}'))
    }

    /// A function's text up to its body.
    fn header(&self) -> &'a str {
        self.text.split('{').next().unwrap_or_default().trim_end()
    }
}

fn is_in_a_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%.".contains(letter)
}

/// The top-level statements of a unit.
fn statements(unit: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut place = 0..0;
    let mut depth = 0;
    for line in unit.split_inclusive('\n') {
        place.end += line.len();
        let is_whole = ONE_LINE.iter().any(|directive| line.starts_with(directive));
        if !is_whole {
            depth +=
                line.matches('{').count().cast_signed() - line.matches('}').count().cast_signed();
        }
        if depth == 0 && (is_whole || line.trim_end().ends_with([';', '}'])) {
            statements.push(unit[place.clone()].trim());
            place.start = place.end;
        }
    }
    statements
}

fn items(unit: &str) -> Vec<Item<'_>> {
    statements(unit)
        .into_iter()
        .filter_map(Item::read)
        .collect()
}

/// One module that holds all of `units`, which are for one target.
pub(super) fn link(units: &[&str]) -> Result<String> {
    let units = with_distinct_files(&with_distinct_private_names(units));
    let items: Vec<_> = units.iter().flat_map(|unit| items(unit)).collect();
    let definitions = definitions(&items)?;
    let mut module = header(&units);

    let mut declared = HashSet::new();
    for item in &items {
        if !item.is_definition() && declared.insert(item.name) {
            match definitions.get(item.name) {
                Some(definition) if item.is_function => module.extend([definition.header(), ";\n"]),
                Some(_) => {}
                None => module.extend([item.text, "\n"]),
            }
        }
    }
    let is_kept = |item: &&Item| {
        definitions
            .get(item.name)
            .is_some_and(|kept| std::ptr::eq(*kept, *item))
    };
    let mut kept: Vec<_> = items.iter().filter(is_kept).collect();
    // A variable that starts as a pointer must follow the one to which it points.
    kept.sort_by_key(|item| {
        (
            item.is_function,
            !item.is_function && item.text.contains("generic("),
        )
    });
    module.extend(kept.iter().flat_map(|item| [item.text, "\n"]));
    module.extend(directives(&units, ".file").flat_map(|line| [line, "\n"]));
    let holds_names = |text: &&str| {
        text.split_whitespace()
            .take(2)
            .eq([".section", ".debug_str"])
    };
    let sections = units
        .iter()
        .flat_map(|unit| statements(unit))
        .filter(holds_names);
    module.extend(sections.flat_map(|section| [section, "\n"]));
    Ok(module)
}

fn directives<'a>(units: &'a [String], name: &'a str) -> impl Iterator<Item = &'a str> {
    units
        .iter()
        .flat_map(|unit| unit.lines())
        .filter(move |line| line.starts_with(name))
}

/// It has the newest version of any unit.
fn header(units: &[String]) -> String {
    let number =
        |line: &&str| -> Vec<u32> { line.split([' ', '.']).flat_map(str::parse).collect() };
    let version = directives(units, ".version")
        .max_by_key(number)
        .unwrap_or_default();
    let target = directives(units, ".target").next().unwrap_or_default();
    format!("{version}\n{target}\n.address_size 64\n")
}

/// The definition that each name stands for.
fn definitions<'a>(items: &'a [Item<'a>]) -> Result<HashMap<&'a str, &'a Item<'a>>> {
    let mut chosen = HashMap::new();
    for item in items.iter().filter(|item| item.is_definition()) {
        let earlier = *chosen.entry(item.name).or_insert(item);
        if std::ptr::eq(earlier, item) || item.linkage == Linkage::Weak {
            continue;
        } else if earlier.linkage != Linkage::Weak {
            let message = format!(
                "two files of the program that were compiled with -rdc=true each define `{}`",
                item.name
            );
            return Err(Error::new(ErrorKind::Compile, message));
        }
        chosen.insert(item.name, item);
    }
    Ok(chosen)
}

fn with_distinct_private_names(units: &[&str]) -> Vec<String> {
    let items: Vec<_> = units.iter().map(|unit| items(unit)).collect();
    let is_private = |item: &&Item| item.linkage == Linkage::Private;
    let public = items.iter().flatten().filter(|item| !is_private(item));
    let mut taken: HashSet<_> = public.map(|item| item.name).collect();
    let mut renamed = Vec::new();
    for (index, (unit, items)) in units.iter().zip(&items).enumerate() {
        let private: HashSet<_> = items
            .iter()
            .filter(is_private)
            .map(|item| item.name)
            .collect();
        let clashes: Vec<_> = private.intersection(&taken).copied().collect();
        taken.extend(private);
        let mut text = String::new();
        let mut copied = 0;
        for (place, _) in find_symbols(unit, &clashes) {
            let line = unit[..place.start].rsplit('\n').next().unwrap_or_default();
            // A source file may be called after a function.
            if !line.starts_with(".file") {
                text.extend([&unit[copied..place.end], &format!("${index}")]);
                copied = place.end;
            }
        }
        text += &unit[copied..];
        renamed.push(text.replace(NAME_LABEL, &format!("{NAME_LABEL}_{index}_")));
    }
    renamed
}

/// Has each unit number its source files from where the previous one left off.
fn with_distinct_files(units: &[String]) -> Vec<String> {
    let mut last = 0;
    let renumber = |unit: &String| {
        let offset = last;
        let mut text = String::new();
        for line in unit.split_inclusive('\n') {
            if !line.starts_with(".loc") && !line.starts_with(".file") {
                text += line;
                continue;
            }
            let mut previous = "";
            for piece in line.split_inclusive(char::is_whitespace) {
                let word = piece.trim_end();
                let names_a_file = [".loc", ".file"].contains(&previous)
                    || previous == "inlined_at" && line.starts_with(".loc");
                match word.parse::<u32>() {
                    Ok(file) if names_a_file => {
                        last = last.max(offset + file);
                        text += &format!("{} ", offset + file);
                    }
                    _ => text += piece,
                }
                previous = word;
            }
        }
        text
    };
    units.iter().map(renumber).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linked(bodies: &[&str]) -> Result<String> {
        let header = ".version 8.0\n.target sm_80\n.address_size 64\n";
        let units: Vec<_> = bodies
            .iter()
            .map(|body| format!("{header}{body}\n"))
            .collect();
        let module = link(&units.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(module.strip_prefix(header).unwrap().to_owned())
    }

    #[test]
    fn a_definition_in_a_later_unit_is_declared_before_its_use() {
        let user = ".extern .func (.param .b32 r) f\n()\n;\n.extern .global .u32 x;\n\
                    .visible .global .u64 p = generic(x);\n.entry k()\n{\nret;\n}";
        let owner =
            ".visible .func (.param .b32 r) f()\n{\nret;\n}\n.visible .global .u32 x = {3};";
        assert_eq!(
            linked(&[user, owner]).unwrap(),
            ".visible .func (.param .b32 r) f();\n.visible .global .u32 x = {3};\n.visible .global .u64 p = generic(x);\n\
             .entry k()\n{\nret;\n}\n.visible .func (.param .b32 r) f()\n{\nret;\n}\n"
        );
    }

    #[test]
    fn what_no_unit_defines_is_declared_once() {
        let unit = ".extern .shared .align 4 .b8 dynamic[];";
        assert_eq!(linked(&[unit, unit]).unwrap(), format!("{unit}\n"));
    }

    #[test]
    fn each_unit_keeps_its_private_names_and_its_files() {
        let unit = ".func f()\n{\n.loc\t1 1 1, function_name n, inlined_at 1 2 3\ncall f;\n}\n.file\t1 \"/{/f 1\"";
        assert_eq!(
            linked(&[unit, unit]).unwrap(),
            ".func f()\n{\n.loc\t1 1 1, function_name n, inlined_at 1 2 3\ncall f;\n}\n\
             .func f$1()\n{\n.loc\t2 1 1, function_name n, inlined_at 2 2 3\ncall f$1;\n}\n\
             .file\t1 \"/{/f 1\"\n.file\t2 \"/{/f 1\"\n"
        );
    }

    #[test]
    fn a_strong_definition_wins_and_two_are_refused() {
        let [weak, strong] = [".weak .global .u32 x = 1;", ".visible .global .u32 x = 2;"];
        assert_eq!(linked(&[weak, weak]).unwrap(), format!("{weak}\n"));
        assert_eq!(
            linked(&[weak, strong, weak]).unwrap(),
            format!("{strong}\n")
        );
        let refusal = linked(&[strong, strong]).unwrap_err();
        assert!(refusal.to_string().contains("each define `x`"));
    }
}
