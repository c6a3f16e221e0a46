//! The kinds of change that make a mutant, in the source's terms.

const ORDERINGS: &[&str] = &["<", "<=", ">", ">="];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    MoveComparison,
    ReverseComparison,
    SwapSigns,
    SwapExtremes,
    SwapLogic,
    SwapBits,
    ProductToSum,
    /// A literal, and what takes its place.
    Constant(String, String),
    /// A barrier, a fence, a wait or a store.
    Remove(&'static str),
    PlainAtomic,
    OpenGuard,
}

impl Change {
    /// The tokens of a line that it may apply to. Without one, the instruction is only the compiler's
    /// way to do something else. `None` if it needs no token.
    pub fn tokens_in<'a>(&self, line: &'a [String]) -> Option<Vec<&'a str>> {
        let wanted: &[&str] = match self {
            Self::MoveComparison => ORDERINGS,
            Self::ReverseComparison => &["<", "<=", ">", ">=", "==", "!="],
            Self::SwapSigns => &["+", "-", "+=", "-=", "++", "--"],
            Self::SwapLogic => &["&&", "||"],
            Self::SwapBits => &["&", "|", "&=", "|="],
            Self::ProductToSum => &["*", "*="],
            Self::OpenGuard => &["if"],
            Self::SwapExtremes => {
                let is_an_extreme = |word: &str| {
                    ["min", "max"]
                        .iter()
                        .any(|part| word.to_lowercase().contains(part))
                };
                let calls = line
                    .windows(2)
                    .filter(|pair| pair[1] == "(" && is_an_extreme(&pair[0]));
                return Some(calls.map(|pair| pair[0].as_str()).collect());
            }
            Self::Constant(..) | Self::Remove(_) | Self::PlainAtomic => return None,
        };
        let found = (0..line.len())
            .filter(|&index| wanted.contains(&line[index].as_str()) && !is_in_a_type(line, index));
        Some(found.map(|index| line[index].as_str()).collect())
    }

    /// `tokens` are those on its line, and `index` says which of them it changes, if the line has
    /// several. The compiler may order those otherwise than the line does.
    pub fn describe(&self, tokens: &[&str], index: usize) -> String {
        let token = tokens
            .first()
            .copied()
            .filter(|first| tokens.iter().all(|token| token == first));
        let swapped = |[one, other]: [&str; 2]| match token {
            Some(token) if token.contains(one) => {
                format!("`{token}` becomes `{}`", token.replace(one, other))
            }
            Some(token) if token.contains(other) => {
                format!("`{token}` becomes `{}`", token.replace(other, one))
            }
            _ => format!("`{one}` and `{other}` are swapped"),
        };
        let comparison = token.map_or("a comparison".to_owned(), |token| {
            format!("the comparison `{token}`")
        });
        let text = match self {
            Self::MoveComparison => format!("{comparison} is moved by one"),
            Self::ReverseComparison => format!("{comparison} is reversed"),
            Self::SwapSigns => swapped(["+", "-"]),
            Self::SwapExtremes => swapped(["min", "max"]),
            Self::SwapLogic | Self::SwapBits => swapped(["&", "|"]),
            Self::ProductToSum => "a product becomes a sum".to_owned(),
            Self::Constant(from, to) => format!("the constant {from} becomes {to}"),
            Self::Remove(what) => format!("the {what} is removed"),
            Self::PlainAtomic => "the atomic becomes a plain read and write".to_owned(),
            Self::OpenGuard => "the guard lets every thread through".to_owned(),
        };
        match tokens.len() {
            ..=1 => text,
            count => format!("{text} ({} of {count} on the line)", index + 1),
        }
    }
}

/// Whether a token is a pointer's star or a template's bracket, as far as its neighbours tell.
fn is_in_a_type(line: &[String], index: usize) -> bool {
    let is_a_word = |token: &String| {
        token.starts_with(|letter: char| letter.is_alphanumeric() || "_.".contains(letter))
    };
    let is_in_brackets =
        |token: &&String| is_a_word(token) || [",", "::", "*"].contains(&token.as_str());
    match line[index].as_str() {
        "*" | "&" | "-" => {
            let follows_a_value = line[..index].last().is_some_and(|last| {
                is_a_word(last) && last != "return" || last == ")" || last == "]"
            });
            let ends_a_type = line
                .get(index + 1)
                .is_some_and(|next| [")", ">", ","].contains(&next.as_str()));
            index > 0 && !follows_a_value || ends_a_type
        }
        "<" => line[index + 1..]
            .iter()
            .find(|token| !is_in_brackets(token))
            .is_some_and(|next| next == ">"),
        ">" => line[..index]
            .iter()
            .rfind(|token| !is_in_brackets(token))
            .is_some_and(|last| last == "<"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokens::by_line;

    fn described(change: Change, line: &str) -> String {
        change.describe(&change.tokens_in(&by_line(line)[0]).unwrap(), 0)
    }

    #[test]
    fn a_change_is_worded_by_the_operators_on_its_line() {
        let moved = described(
            Change::MoveComparison,
            "if (i <= n) f<T, 2>(static_cast<int*>(x));",
        );
        assert_eq!(moved, "the comparison `<=` is moved by one");
        assert_eq!(
            described(Change::SwapSigns, "x += -y;"),
            "`+=` becomes `-=`"
        );
        assert_eq!(
            described(Change::SwapSigns, "a + b - c"),
            "`+` and `-` are swapped (1 of 2 on the line)"
        );
        assert_eq!(
            described(Change::SwapExtremes, "max = fmaxf(max, x);"),
            "`fmaxf` becomes `fminf`"
        );
        assert_eq!(
            described(Change::ProductToSum, "y = *(T*)p * 2;"),
            "a product becomes a sum"
        );
    }
}
