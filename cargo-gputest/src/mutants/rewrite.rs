//! The changes that can be made to one instruction, each as the PTX that takes its place.
//!
//! A replacement stays on one line, so that the lines of a mutant are those of its original.

use super::change::Change;
use crate::instruction::{Instruction, closes_a_loop};
use crate::tokens::number;

/// The comparisons that differ only where both sides are equal, and those that are opposites.
const MOVED: [[&str; 2]; 6] = [
    ["lt", "le"],
    ["gt", "ge"],
    ["ltu", "leu"],
    ["gtu", "geu"],
    ["lo", "ls"],
    ["hi", "hs"],
];
const REVERSED: [[&str; 2]; 8] = [
    ["lt", "ge"],
    ["gt", "le"],
    ["eq", "ne"],
    ["ltu", "geu"],
    ["gtu", "leu"],
    ["equ", "neu"],
    ["lo", "hs"],
    ["hi", "ls"],
];
/// Registers that a replacement declares for itself.
const OLD: &str = "mutant_old";
const NEW: &str = "mutant_new";

/// `line` holds the tokens of the instruction's source line.
pub fn of(function: &[Instruction], index: usize, line: &[String]) -> Vec<(Change, String)> {
    let instruction = &function[index];
    let swap = |pairs: &[[&str; 2]]| with_swapped(instruction, pairs);
    let mut rewrites = match instruction.opcode() {
        "setp" => vec![
            (
                Change::MoveComparison,
                with_its_bound_restored(instruction, line).or_else(|| swap(&MOVED)),
            ),
            (Change::ReverseComparison, swap(&REVERSED)),
        ],
        "add" | "sub" => vec![(Change::SwapSigns, swap(&[["add", "sub"]]))],
        "min" | "max" => vec![(Change::SwapExtremes, swap(&[["min", "max"]]))],
        "and" | "or" if instruction.ty() == "pred" => {
            vec![(Change::SwapLogic, swap(&[["and", "or"]]))]
        }
        "and" | "or" => vec![(Change::SwapBits, swap(&[["and", "or"]]))],
        "mul" | "shl" => vec![(Change::ProductToSum, as_a_sum(instruction))],
        "fma" | "mad" => vec![
            (Change::SwapSigns, with_a_term_negated(instruction, line)),
            (Change::ProductToSum, as_a_sum(instruction)),
        ],
        "atom" | "red" => vec![(Change::PlainAtomic, made_plain(instruction))],
        _ => Vec::new(),
    };
    rewrites.extend(removal(instruction).map(|(what, text)| (Change::Remove(what), Some(text))));
    rewrites.push((Change::OpenGuard, opened(function, index)));
    let made = rewrites
        .into_iter()
        .filter_map(|(change, text)| Some((change, text?)));
    made.chain(with_other_constants(instruction, line))
        .collect()
}

fn text(guard: &str, form: &str, operands: &[impl AsRef<str>]) -> String {
    let operands: Vec<_> = operands
        .iter()
        .map(|operand| operand.as_ref().replace('\n', " "))
        .collect();
    format!("{guard}{form} {};", operands.join(", "))
}

/// With the first word of its form that is one of a pair changed to the other.
fn with_swapped(instruction: &Instruction, pairs: &[[&str; 2]]) -> Option<String> {
    let mut words: Vec<_> = instruction.form.split('.').collect();
    let other = |word: &str| {
        pairs
            .iter()
            .find_map(|pair| Some(pair[1 - pair.iter().position(|own| *own == word)?]))
    };
    let (index, other) = words
        .iter()
        .enumerate()
        .find_map(|(index, word)| Some((index, other(word)?)))?;
    words[index] = other;
    Some(text(
        &instruction.guard,
        &words.join("."),
        &instruction.operands,
    ))
}

/// The width of a PTX type, as its digits.
fn bits_of(ty: &str) -> &str {
    match ty {
        "f16x2" | "bf16x2" => "32",
        _ => ty.trim_start_matches(char::is_alphabetic),
    }
}

/// Some instructions in a scope of their own, which has two registers of the type `ty`. A `setp` may write
/// `mutant_holds`.
fn scoped(instruction: &Instruction, ty: &str, steps: &[(String, &[&str])]) -> String {
    let bits = bits_of(ty);
    let steps: Vec<_> = steps
        .iter()
        .map(|(form, operands)| text(&instruction.guard, form, operands))
        .collect();
    format!(
        "{{ .reg .b{bits} {OLD}, {NEW}; .reg .pred mutant_holds; {} }}",
        steps.join(" ")
    )
}

fn is_plain_arithmetic(instruction: &Instruction) -> bool {
    !instruction.has("wide") && !instruction.has("hi") && !instruction.has("cc")
}

fn as_a_sum(instruction: &Instruction) -> Option<String> {
    let ty = instruction.ty();
    let add = format!(
        "add.{}",
        if instruction.is(&["shl"]) {
            ty.replace('b', "s")
        } else {
            ty.to_owned()
        }
    );
    match &instruction.operands[..] {
        _ if !is_plain_arithmetic(instruction) => None,
        [to, a, shift] if instruction.is(&["shl"]) => {
            let factor = 1_u64.checked_shl(shift.parse().ok()?)?;
            Some(text(
                &instruction.guard,
                &add,
                &[to, a, &factor.to_string()],
            ))
        }
        [to, a, b] => Some(text(&instruction.guard, &add, &[to, a, b])),
        [to, a, b, c] => Some(scoped(
            instruction,
            ty,
            &[(add.clone(), &[NEW, a, b]), (add, &[to, NEW, c])],
        )),
        _ => None,
    }
}

/// The optimiser writes `i < 32` as the opposite of `i > 31`, and `i <= 31` as `i < 32`. To move such a
/// comparison as the source's would move, its bound goes back to the source's.
fn with_its_bound_restored(comparison: &Instruction, line: &[String]) -> Option<String> {
    let bound: i64 = comparison.operands.get(2)?.parse().ok()?;
    let (restored, rewritten_from) = match () {
        () if comparison.has("gt") => (bound.checked_add(1)?, ["<", ">="]),
        () if comparison.has("lt") => (bound.checked_sub(1)?, [">", "<="]),
        () => return None,
    };
    let written = Change::MoveComparison.tokens_in(line)?;
    let is_rewritten = written.iter().all(|token| rewritten_from.contains(token))
        || literal_for(bound as f64, line).is_none()
            && literal_for(restored as f64, line).is_some();
    let mut operands = comparison.operands.clone();
    operands[2] = restored.to_string();
    is_rewritten.then(|| text(&comparison.guard, &comparison.form, &operands))
}

/// Negates the term of a fused `a * b + c` that the source has on the right.
fn with_a_term_negated(instruction: &Instruction, line: &[String]) -> Option<String> {
    let [to, a, b, c] = &instruction.operands[..] else {
        return None;
    };
    let ty = instruction.ty().replace('u', "s");
    let (term, fused): (_, [&str; 4]) = match starts_with_its_product(line, instruction.is_float())
    {
        true => (c, [to, a, b, NEW]),
        false => (a, [to, NEW, b, c]),
    };
    let steps: [(_, &[&str]); 2] = [
        (format!("neg.{ty}"), &[NEW, term]),
        (instruction.form.clone(), &fused),
    ];
    is_plain_arithmetic(instruction).then(|| scoped(instruction, &ty, &steps))
}

/// Whether a line has a `+` or a `-` whose left side is a product. An index is not looked at for a float.
fn starts_with_its_product(line: &[String], is_float: bool) -> bool {
    // For each open bracket, what it is, and whether the term so far in it is a product.
    let mut levels = vec![("", false)];
    for token in line {
        let is_in_an_index = levels.iter().any(|(bracket, _)| *bracket == "[");
        let (_, is_a_product) = levels.last_mut().expect("the line itself is one");
        match token.as_str() {
            "+" | "-" if *is_a_product && !(is_float && is_in_an_index) => return true,
            "*" => *is_a_product = true,
            bracket @ ("(" | "[") => levels.push((bracket, false)),
            ")" | "]" => levels.truncate((levels.len() - 1).max(1)),
            other => {
                *is_a_product &=
                    !other.ends_with(['+', '-', '=', ',', ';', '?', '<']) && other != ":"
            }
        }
    }
    false
}

fn made_plain(instruction: &Instruction) -> Option<String> {
    let (address, values) = instruction.sources().split_first()?;
    let ty = instruction.ty();
    let bits = bits_of(ty);
    let space = ["global", "shared"]
        .into_iter()
        .find(|space| instruction.has(space));
    let access = |opcode| {
        format!(
            "{opcode}{}.b{bits}",
            space.map(|space| format!(".{space}")).unwrap_or_default()
        )
    };
    let operator = ["add", "min", "max", "and", "or", "xor"]
        .into_iter()
        .find(|operator| instruction.has(operator));
    let (value, last) = (values.first()?.as_str(), values.last()?.as_str());
    let operands = [[OLD, address], [address, NEW], [NEW, value]];
    let ([load, store, exchange], combine) = (&operands, [NEW, OLD, value]);
    let (compare, choose) = (
        ["mutant_holds", OLD, value],
        [NEW, last, OLD, "mutant_holds"],
    );
    let mut steps: Vec<(_, &[&str])> = vec![(access("ld"), load)];
    match operator {
        _ if bits == "128" || value.starts_with('{') => return None,
        Some(operator) => steps.push((format!("{operator}.{ty}"), &combine)),
        None if instruction.has("exch") => steps.push((format!("mov.b{bits}"), exchange)),
        None if instruction.has("cas") => {
            steps.extend([
                (format!("setp.eq.b{bits}"), &compare[..]),
                (format!("selp.b{bits}"), &choose),
            ]);
        }
        None => return None,
    }
    steps.push((access("st"), store));
    let result = instruction.result().map(|result| [result, OLD]);
    steps.extend(
        result
            .iter()
            .map(|operands| (format!("mov.b{bits}"), &operands[..])),
    );
    Some(scoped(instruction, ty, &steps))
}

/// What the instruction is, if it can be removed, and what is left of it.
fn removal(instruction: &Instruction) -> Option<(&'static str, String)> {
    let is_a_wait = instruction
        .form
        .split('.')
        .any(|word| word.contains("wait"));
    let what = match instruction.opcode() {
        "mbarrier" if is_a_wait => {
            let has_ended = [instruction.result()?, "0", "0"];
            return Some(("wait", text(&instruction.guard, "setp.eq.u32", &has_ended)));
        }
        "bar" | "barrier" if instruction.result().is_none() => "barrier",
        "membar" | "fence" => "fence",
        "cp" | "wgmma" if is_a_wait => "wait",
        "st" if !instruction.has("param") && !instruction.has("local") => "store",
        "stmatrix" => "store",
        "wmma" if instruction.has("store") => "store",
        _ => return None,
    };
    Some((what, String::new()))
}

/// The instruction as if its guard always let a thread go on to the code that follows it.
fn opened(function: &[Instruction], index: usize) -> Option<String> {
    let instruction = &function[index];
    instruction.predicate.as_ref()?;
    let always = text("", &instruction.form, &instruction.operands);
    if !instruction.is(&["bra", "ret", "exit", "trap"]) {
        return Some(always);
    }
    let Some(label) = instruction.operands.first() else {
        return Some(String::new());
    };
    if closes_a_loop(function, index) {
        return None;
    }
    let later = &function[index + 1..];
    let target = later.iter().position(|next| next.labels.contains(label))?;
    // The way that the guard guards is the one whose code the source has first.
    let first_line = |start: usize| {
        let jump = later
            .get(start)
            .filter(|first| first.is(&["bra"]) && !first.decides());
        let landing = jump.and_then(|jump| {
            later
                .iter()
                .position(|next| next.labels.contains(&jump.operands[0]))
        });
        later[landing.unwrap_or(start)..]
            .iter()
            .find_map(|next| next.line_beside(instruction).filter(|_| next.is_located))
    };
    let is_the_target_guarded = match [target, 0].map(first_line) {
        [Some(target), Some(next)] if target != next => {
            target < next && Some(target) >= instruction.line_beside(instruction)
        }
        _ => false,
    };
    Some(if is_the_target_guarded {
        always
    } else {
        String::new()
    })
}

/// The value of an operand that is a number.
pub fn immediate(operand: &str) -> Option<f64> {
    match operand.split_at_checked(2) {
        Some(("0f" | "0F", bits)) => u32::from_str_radix(bits, 16)
            .ok()
            .map(|bits| f32::from_bits(bits).into()),
        Some(("0d" | "0D", bits)) => u64::from_str_radix(bits, 16).ok().map(f64::from_bits),
        _ => operand.parse::<i64>().ok().map(|value| value as f64),
    }
}

/// The literal on a line that an immediate stands for, with either sign.
pub fn literal_for(value: f64, line: &[String]) -> Option<&String> {
    line.iter()
        .find(|token| number(token).is_some_and(|own| own as f32 == value.abs() as f32))
}

/// An integer grows by one, and a float is doubled.
fn with_other_constants(instruction: &Instruction, line: &[String]) -> Vec<(Change, String)> {
    let opcodes = [
        "add", "sub", "mul", "mad", "fma", "div", "rem", "and", "or", "xor", "shl", "shr", "min",
        "max", "mov", "selp",
    ];
    let is_an_equality = instruction.is(&["setp"])
        && (instruction.has("eq") || instruction.has("ne") || instruction.is_float());
    let changed = |(index, operand): (usize, &String)| {
        let value = immediate(operand)?;
        let literal = literal_for(value, line)?;
        let magnitude = if instruction.is_float() && value != 0.0 {
            2.0 * value.abs()
        } else {
            value.abs() + 1.0
        };
        let other = magnitude.copysign(value);
        let mut operands = instruction.operands.clone();
        operands[index] = match instruction.ty() {
            "f32" => format!("0f{:08X}", (other as f32).to_bits()),
            "f64" => format!("0d{:016X}", other.to_bits()),
            ty if ty == "pred" || instruction.is_float() || operand.contains(['f', 'd']) => {
                return None;
            }
            _ => (other as i64).to_string(),
        };
        let shown = if instruction.is_float() {
            format!("{:?}", magnitude as f32)
        } else {
            magnitude.to_string()
        };
        Some((
            Change::Constant(literal.clone(), shown),
            text(&instruction.guard, &instruction.form, &operands),
        ))
    };
    let operands = instruction.operands.iter().enumerate();
    operands
        .filter(|_| instruction.is(&opcodes) || is_an_equality)
        .filter_map(changed)
        .collect()
}
