//! The header of a kernel or a device function.

use super::declaration::Declaration;
use super::lexer::{Bookmark, Lexer, Token};
use crate::cluster::ClusterRules;
use crate::error::{Error, Result};
use crate::lanes::LANES;
use crate::limits;

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    pub line: u32,
    pub is_kernel: bool,
    pub results: Vec<Declaration>,
    pub params: Vec<Declaration>,
    /// `.maxntid`
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    pub cluster: ClusterRules,
    /// `.maxnreg`
    max_registers: Option<u32>,
    /// `.minnctapersm`
    min_blocks: Option<u32>,
    /// A directive that the simulator cannot honour.
    pub unsupported: Option<String>,
    /// Where its statements start, unless it is only declared.
    pub body: Option<Bookmark>,
}

impl Function {
    /// The registers that a thread may have, if the directives say. A kernel with `setmaxnreg`
    /// starts with no more. If they do not say, the assembler ignores that instruction.
    pub fn register_limit(&self) -> Option<u32> {
        /// Each quarter of a multiprocessor has this many registers for each lane of its warps.
        const QUARTER_REGISTERS: u32 = 512;
        const GRANULE: u32 = 8;
        let block = self.max_block.or(self.required_block);
        let by_bounds = block.zip(self.min_blocks).map(|(block, blocks)| {
            let warps = block
                .into_iter()
                .fold(1, u32::saturating_mul)
                .div_ceil(LANES as u32);
            QUARTER_REGISTERS / warps.saturating_mul(blocks).div_ceil(4).max(2) / GRANULE * GRANULE
        });
        let stated = self
            .max_registers
            .and_then(|registers| registers.checked_next_multiple_of(GRANULE));
        stated.into_iter().chain(by_bounds).min()
    }

    /// The offset of each of a kernel's parameters, and the size of them all.
    pub fn param_layout(&self) -> Result<(Vec<usize>, usize)> {
        let mut offsets = Vec::new();
        let mut size = 0_usize;
        for param in &self.params {
            offsets.push(size.next_multiple_of(param.align));
            size = size.next_multiple_of(param.align) + param.size;
            if size > limits::PARAM_BYTES {
                let message = format!(
                    "a kernel may have {} bytes of parameters",
                    limits::PARAM_BYTES
                );
                return Err(Error::limit(message).at(param.line));
            }
        }
        Ok((offsets, size))
    }
}

impl Lexer<'_> {
    /// Reads one to three extents. Those that are left out are 1.
    #[inline(never)]
    fn extents(&mut self) -> Result<[u32; 3]> {
        let mut extents = [self.number()?, 1, 1];
        for extent in &mut extents[1..] {
            if self.eat(",")? {
                *extent = self.number()?;
            }
        }
        Ok(extents)
    }

    /// Reads what follows `directive`, which is `entry` or `func`.
    pub(super) fn function(&mut self, directive: &str) -> Result<Function> {
        let mut function = Function {
            line: self.line,
            is_kernel: directive == "entry",
            ..Function::default()
        };
        if self.is_at_directive("attribute") {
            self.next()?;
            self.skip_parentheses()?;
        }
        function.results = self.parameters()?;
        function.name = self.word()?.to_owned();
        function.params = self.parameters()?;
        while let Token::Directive(directive) = self.token {
            self.next()?;
            match directive {
                "maxntid" => function.max_block = Some(self.extents()?),
                "reqntid" => function.required_block = Some(self.extents()?),
                "pragma" => self.skip_statement()?,
                "reqnctapercluster" => function.cluster.required = Some(self.extents()?),
                "explicitcluster" => function.cluster.is_explicit = true,
                "maxclusterrank" => function.cluster.max_blocks = Some(self.number()?),
                "noreturn" => {}
                "maxnreg" => function.max_registers = Some(self.number()?),
                "minnctapersm" => function.min_blocks = Some(self.number()?),
                "maxnctapersm" | "abi_preserve" | "abi_preserve_control" => drop(self.number()?),
                _ => {
                    if matches!(self.token, Token::Int(_)) {
                        self.extents()?;
                    }
                    function.unsupported = Some(directive.to_owned());
                }
            }
        }
        if !self.eat(";")? {
            function.body = Some(self.skip_block()?);
        }
        Ok(function)
    }
}
