//! The tokens of CUDA source, as far as they tell what a line is made of.

/// The operators of more than one character, with the longest first.
const OPERATORS: [&str; 22] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=", "->", "::",
];

/// The tokens of each line, without comments and strings.
pub fn by_line(text: &str) -> Vec<Vec<String>> {
    let mut lines = vec![Vec::new()];
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| {
            rest[2..]
                .find(end)
                .map_or(rest.len(), |at| 2 + at + end.len())
        };
        let (len, is_code) = match first {
            _ if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            _ if rest.starts_with("/*") => (through("*/"), false),
            '"' | '\'' => (quoted_len(rest, first), false),
            _ if first.is_whitespace() => (first.len_utf8(), false),
            _ => (token_len(rest, first), true),
        };
        let (token, after) = rest.split_at(len);
        if is_code {
            lines
                .last_mut()
                .expect("there is one")
                .push(token.to_owned());
        }
        lines.extend(token.matches('\n').map(|_| Vec::new()));
        rest = after;
    }
    lines
}

/// A quote that its line does not close ends with that line.
fn quoted_len(text: &str, quote: char) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            _ if letter == quote || letter == '\n' => return at + 1,
            _ => {}
        }
    }
    text.len()
}

fn token_len(text: &str, first: char) -> usize {
    let is_in_a_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_number = text
        .trim_start_matches('.')
        .starts_with(|letter: char| letter.is_ascii_digit());
    let end = if is_number {
        let is_a_sign = |at: usize, letter| {
            "+-".contains(letter) && text[..at].ends_with(['e', 'E']) && !text.starts_with("0x")
        };
        let mut letters = text.char_indices();
        letters
            .find(|&(at, letter)| {
                !(is_in_a_word(letter) || ".'".contains(letter) || is_a_sign(at, letter))
            })
            .map(|(at, _)| at)
    } else if is_in_a_word(first) {
        text.find(|letter| !is_in_a_word(letter))
    } else {
        let operator = OPERATORS
            .into_iter()
            .find(|operator| text.starts_with(operator));
        Some(operator.map_or(first.len_utf8(), str::len))
    };
    end.unwrap_or(text.len())
}

/// The value of a literal number.
pub fn number(token: &str) -> Option<f64> {
    token
        .trim_start_matches('.')
        .chars()
        .next()
        .filter(char::is_ascii_digit)?;
    let digits = token.replace('\'', "").to_lowercase();
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex.trim_end_matches(['u', 'l']), 16)
            .ok()
            .map(|value| value as f64),
        None => digits.trim_end_matches(['u', 'l', 'f']).parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_hide_what_they_hold_and_lines_keep_their_numbers() {
        let text = "a<=b->é /* + {\r\n */ 1e-3f-.5 // }\r\nf(\"\\\"{\", '}', 1'000, 0xe+1);\n#error don't\nx";
        let lines: Vec<_> = by_line(text).iter().map(|line| line.join(" ")).collect();
        assert_eq!(
            lines,
            [
                "a <= b -> é",
                "1e-3f - .5",
                "f ( , , 1'000 , 0xe + 1 ) ;",
                "# error don",
                "x"
            ]
        );
    }

    #[test]
    fn numbers_lose_their_suffixes() {
        let values = ["1e-3f", ".5", "1'000ull", "0xFFu", "inf", "."].map(number);
        assert_eq!(
            values,
            [Some(1e-3), Some(0.5), Some(1000.0), Some(255.0), None, None]
        );
    }
}
