//! Rewrites a template instance's PTX so that it can share variables and function pointers with the
//! other units of its module. Every line keeps its number.
//!
//! Only the output of NVRTC and nvcc comes here, which has each declaration on a line of its own.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::ops::Range;

use gputest_loops::source_text::find_symbols;
use gputest_sim::Program;

/// What a mention of a symbol does with it.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    /// It declares this variable.
    Declaration,
    /// It puts the address in the initial value of the variable with this index.
    Initialiser(usize),
    /// It moves the address into a register, in the function whose statements start at this offset.
    Move(usize),
    /// It is another operand, likewise.
    Access(usize),
    /// It tells a debugger the address.
    DebugInformation,
}

struct Mention {
    place: Range<usize>,
    line: Range<usize>,
    /// An index into the symbols.
    symbol: usize,
    usage: Usage,
}

/// PTX, with each place where it mentions a variable or a device function.
pub(crate) struct Mentions<'a> {
    ptx: &'a str,
    /// The variables come first, and then the functions.
    symbols: Vec<&'a str>,
    variables: usize,
    mentions: Vec<Mention>,
    /// Where the prototype of each call through a pointer ends.
    indirect_calls: Vec<usize>,
}

/// A stretch of text, and what takes its place.
type Edit = (Range<usize>, String);

impl<'a> Mentions<'a> {
    pub fn find(ptx: &'a str, program: &'a Program) -> Self {
        let variables = program.variables().iter().map(|variable| &*variable.name);
        let symbols: Vec<_> = variables.chain(program.device_functions()).collect();
        let mut found = find_symbols(ptx, &symbols).into_iter().peekable();
        let mut this = Self {
            ptx,
            symbols,
            variables: program.variables().len(),
            mentions: Vec::new(),
            indirect_calls: Vec::new(),
        };
        let mut line = 0..0;
        // Between a function's header and its brace, this is `None`.
        let mut body = None;
        // For each symbol, where the last scope ends in which a local name hides it.
        let mut hidden_until = vec![0; this.symbols.len()];
        for text in ptx.split_inclusive('\n') {
            line = line.end..line.end + text.len();
            match text.as_bytes() {
                [b'.', ..] if text.contains(".entry ") || text.contains(".func ") => body = None,
                [b'{', ..] if body.is_none() => body = Some(line.start + 1),
                [b'\t', b'p', ..] | [b'p', ..] if text.contains(".callprototype") => {
                    this.indirect_calls.push(line.end);
                }
                _ => {}
            }
            let mut declared = None;
            while let Some((place, symbol)) = found.next_if(|(place, _)| place.start < line.end) {
                let before = &ptx[line.start..place.start];
                let statement = statement_before(before);
                let usage = match (declared, body) {
                    (Some(variable), _) => Usage::Initialiser(variable),
                    _ if symbol < this.variables && declares(before) => {
                        declared = Some(symbol);
                        Usage::Declaration
                    }
                    // An opcode or a label comes first, and so may the callee of a direct call.
                    _ if statement.is_empty() || place.start < hidden_until[symbol] => continue,
                    (_, Some(_)) if is_local_declaration(statement) => {
                        hidden_until[symbol] = end_of_scope(ptx, place.end);
                        continue;
                    }
                    // Debug information follows the last function.
                    _ if statement.starts_with(".b64 ") => Usage::DebugInformation,
                    _ if statement.starts_with('.') => continue,
                    (_, Some(body)) if statement.starts_with("mov.") => Usage::Move(body),
                    (_, Some(body)) => Usage::Access(body),
                    (_, None) => continue,
                };
                this.mentions.push(Mention {
                    place,
                    line: line.clone(),
                    symbol,
                    usage,
                });
            }
        }
        this
    }

    pub fn calls_through_pointers(&self) -> bool {
        !self.indirect_calls.is_empty()
    }

    /// The functions whose addresses are taken.
    pub fn pointed_to_functions(&self) -> BTreeSet<&'a str> {
        let takes_address = |mention: &&Mention| {
            mention.symbol >= self.variables
                && matches!(mention.usage, Usage::Initialiser(_) | Usage::Move(_))
        };
        let taken = self.mentions.iter().filter(takes_address);
        taken.map(|mention| self.symbols[mention.symbol]).collect()
    }

    /// The PTX, with `addresses` in place of those variables and functions.
    ///
    /// A variable gives up its storage. A function's "address" is a number that stands for it in
    /// every unit, and each call through a pointer turns that back into this unit's function.
    pub fn relocate(&self, addresses: &HashMap<&str, u64>) -> String {
        let address_of = |symbol: usize| addresses.get(self.symbols[symbol]).copied();
        let mut edits = Vec::new();
        let mut registers = BTreeSet::new();
        for mention in &self.mentions {
            let Some(address) = address_of(mention.symbol) else {
                continue;
            };
            let name = self.symbols[mention.symbol];
            let is_variable = mention.symbol < self.variables;
            match mention.usage {
                Usage::Declaration => edits.push((mention.line.clone(), "\n".to_owned())),
                Usage::DebugInformation if is_variable => {
                    edits.push((mention.place.clone(), address.to_string()));
                }
                Usage::Initialiser(variable) if address_of(variable).is_some() => {}
                Usage::Initialiser(_) => {
                    edits.push((self.with_generic(&mention.place), address.to_string()));
                }
                // Only local memory can be accessed at a constant address, so a register holds it.
                // The driver's assembler crashes if that register has the variable's own name.
                Usage::Move(body) | Usage::Access(body) if is_variable => {
                    let register = format!("%variable_{}", mention.symbol);
                    if registers.insert((body, name)) {
                        let text = format!(" .reg .b64 {register}; mov.b64 {register}, {address};");
                        edits.push((body..body, text));
                    }
                    edits.push((mention.place.clone(), register));
                }
                Usage::Move(_) => edits.push((mention.place.clone(), address.to_string())),
                Usage::Access(_) | Usage::DebugInformation => {}
            }
        }
        for &call in &self.indirect_calls {
            edits.extend(self.translate_callee(call, addresses).into_iter().flatten());
        }
        self.apply(edits)
    }

    /// The place of a symbol, with the `generic(..)` around it if it has one.
    fn with_generic(&self, place: &Range<usize>) -> Range<usize> {
        match self.ptx[..place.start].strip_suffix("generic(") {
            Some(before) => before.len()..place.end + ")".len(),
            None => place.clone(),
        }
    }

    /// Nothing may stand between a call and its arguments, so the callee is found where the call's
    /// scope opens. A pointer to no function, such as null, is left as it is.
    fn translate_callee(&self, call: usize, addresses: &HashMap<&str, u64>) -> Option<[Edit; 2]> {
        let scope = self.ptx[..call].rfind("// callseq")?;
        let start = call + self.ptx[call..].find('%')?;
        let end = start + self.ptx[start..].find(',')?;
        let pointer = &self.ptx[start..end];
        let mut text = format!(
            ".reg .b64 %callee, %candidate; .reg .pred %is_callee; mov.b64 %callee, {pointer}; "
        );
        for function in &self.symbols[self.variables..] {
            if let Some(number) = addresses.get(function) {
                let _ = write!(
                    text,
                    "setp.eq.u64 %is_callee, {pointer}, {number}; mov.u64 %candidate, {function}; \
                     selp.b64 %callee, %candidate, %callee, %is_callee; "
                );
            }
        }
        Some([(scope..scope, text), (start..end, "%callee".to_owned())])
    }

    fn apply(&self, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(place, _)| place.start);
        let mut text = String::new();
        let mut copied = 0;
        for (place, replacement) in edits {
            text.extend([&self.ptx[copied..place.start], &replacement]);
            copied = place.end;
        }
        text + &self.ptx[copied..]
    }
}

/// Whether a line that begins with this text declares the variable that comes next.
fn declares(before: &str) -> bool {
    before.starts_with('.')
        && !before.contains(';')
        && (before.contains(".global ") || before.contains(".const "))
}

/// The last statement that `text` begins, from its opcode or its directive on.
fn statement_before(text: &str) -> &str {
    let statement = text.rsplit(';').next().unwrap_or(text);
    let statement = statement.trim_start_matches(['{', '}', ' ', '\t']);
    match statement.strip_prefix('@') {
        Some(guarded) => guarded
            .split_once([' ', '\t'])
            .map_or("", |(_, rest)| rest.trim_start()),
        None => statement,
    }
}

fn is_local_declaration(statement: &str) -> bool {
    [".reg", ".param", ".local", ".shared"]
        .iter()
        .any(|space| statement.starts_with(space))
}

/// Where the braces close that are open at `start`.
fn end_of_scope(ptx: &str, start: usize) -> usize {
    let mut depth = 1;
    let closes = |letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth == 0
    };
    ptx[start..]
        .find(closes)
        .map_or(ptx.len(), |len| start + len)
}
