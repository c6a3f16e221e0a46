//! A launch is not a Rust expression, so it is first cut at its chevrons.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Block, Error, Expr, Ident, Lit, Result, Token, Type, token};

const FORM: &str = "write `launch!(module, name<<<grid, block>>>(arguments))`";

pub struct LaunchSyntax {
    pub module: Expr,
    pub kernel: KernelSyntax,
    pub grid: Expr,
    pub block: Expr,
    pub shared_bytes: Option<Expr>,
    pub cluster: Option<Expr>,
    pub arguments: Arguments,
}

pub struct Arguments {
    pub values: Vec<Expr>,
    /// The arguments as they were written.
    pub source: String,
}

pub struct KernelSyntax {
    pub cooperative: bool,
    pub dependent: bool,
    pub callee: CalleeSyntax,
}

/// The name of a kernel or of a host function.
pub struct CalleeSyntax {
    pub name: KernelName,
    pub template: Option<Vec<TemplateArgument>>,
}

pub enum KernelName {
    /// A C++ name, perhaps in namespaces.
    Written(String),
    Computed(Block),
}

pub enum TemplateArgument {
    Type(Box<Type>),
    Literal(Lit),
    Computed(Block),
}

/// The module, and the tokens after it without a trailing comma. An error shows `form`.
pub fn module_and_rest(input: ParseStream, form: &str) -> Result<(Expr, Vec<TokenTree>)> {
    let has_module =
        |error: Error| Error::new(error.span(), format!("the module comes first: {form}"));
    let module = input.parse().map_err(has_module)?;
    input.parse::<Token![,]>().map_err(has_module)?;
    let mut tokens: Vec<_> = input.parse::<TokenStream>()?.into_iter().collect();
    tokens.pop_if(|token| is(token, ','));
    Ok((module, tokens))
}

impl Parse for LaunchSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let (module, tokens) = module_and_rest(input, FORM)?;
        let end = tokens.last().map_or_else(Span::call_site, TokenTree::span);

        let open = tokens.windows(3).position(is_chevron);
        let open = open.ok_or_else(|| {
            Error::new(end, format!("the grid and the block are missing: {FORM}"))
        })?;
        let (shape, arguments) = match &tokens[open + 3..] {
            [shape @ .., a, b, c, TokenTree::Group(arguments)]
                if [a, b, c].iter().all(|token| is(token, '>'))
                    && arguments.delimiter() == Delimiter::Parenthesis =>
            {
                (shape, arguments.stream())
            }
            _ => {
                return Err(Error::new(
                    end,
                    format!("a launch ends with `>>>` and its arguments in brackets: {FORM}"),
                ));
            }
        };
        if open == 0 {
            return Err(Error::new(
                tokens[0].span(),
                format!("the kernel's name is missing: {FORM}"),
            ));
        }

        let mut shape = expressions(shape.iter().cloned().collect())?;
        let cluster = take_cluster(&mut shape)?;
        let mut shape = shape.into_iter();
        let (Some(grid), Some(block)) = (shape.next(), shape.next()) else {
            return Err(Error::new(
                tokens[open].span(),
                "give a grid and a block: `<<<grid, block>>>`",
            ));
        };
        let shared_bytes = shape.next();
        if let Some(stream) = shape.next() {
            return Err(Error::new_spanned(
                stream,
                "remove this: a launch uses its `Gpu`'s own stream",
            ));
        }
        let kernel = syn::parse2(tokens[..open].iter().cloned().collect())?;
        Ok(Self {
            module,
            kernel,
            grid,
            block,
            shared_bytes,
            cluster,
            arguments: Arguments::new(arguments)?,
        })
    }
}

/// Removes a last `cluster = extents` from between the chevrons, and gives the extents.
fn take_cluster(shape: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let mut cluster = None;
    if let Some(Expr::Assign(last)) = shape.last()
        && matches!(&*last.left, Expr::Path(name) if name.path.is_ident("cluster"))
    {
        cluster = Some((*last.right).clone());
        shape.pop();
    }
    match shape.iter().find(|part| matches!(part, Expr::Assign(_))) {
        Some(named) => Err(Error::new_spanned(
            named,
            "only the cluster has a name, and it comes last: `<<<grid, block, shared_bytes, cluster = 2>>>`",
        )),
        None => Ok(cluster),
    }
}

impl Arguments {
    /// The tokens must not have been through a parser, which loses their spacing.
    pub fn new(tokens: TokenStream) -> Result<Self> {
        Ok(Self {
            source: tokens.to_string(),
            values: expressions(tokens)?,
        })
    }
}

pub fn is_chevron(three: &[TokenTree]) -> bool {
    three.iter().all(|token| is(token, '<'))
}

pub fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn expressions(tokens: TokenStream) -> Result<Vec<Expr>> {
    Ok(Punctuated::<Expr, Token![,]>::parse_terminated
        .parse2(tokens)?
        .into_iter()
        .collect())
}

/// The words before the kernel's name. A kernel may itself be called by one of them.
fn prefixes(input: ParseStream) -> Result<Vec<Ident>> {
    let mut words = Vec::new();
    while input.peek(Ident::peek_any) && (input.peek2(Ident::peek_any) || input.peek2(token::Brace))
    {
        let word = Ident::parse_any(input)?;
        if word != "cooperative" && word != "dependent" || words.contains(&word) {
            return Err(Error::new(
                word.span(),
                "only `cooperative` and `dependent` may come before the kernel's name, each once",
            ));
        }
        words.push(word);
    }
    Ok(words)
}

impl Parse for KernelSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let prefixes = prefixes(input)?;
        Ok(Self {
            cooperative: prefixes.iter().any(|word| word == "cooperative"),
            dependent: prefixes.iter().any(|word| word == "dependent"),
            callee: input.parse()?,
        })
    }
}

impl Parse for CalleeSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.parse()?;
        if input.is_empty() {
            return Ok(Self {
                name,
                template: None,
            });
        }
        input.parse::<Token![<]>()?;
        let mut template = Vec::new();
        while !input.peek(Token![>]) {
            template.push(input.parse()?);
            if !input.peek(Token![>]) {
                input.parse::<Token![,]>().map_err(|error| {
                    Error::new(
                        error.span(),
                        "expected `,` or `>`; a template's value goes in braces, as in `{N + 1}`",
                    )
                })?;
            }
        }
        input.parse::<Token![>]>()?;
        Ok(Self {
            name,
            template: Some(template),
        })
    }
}

impl Parse for KernelName {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.peek(token::Brace) {
            return input.parse().map(Self::Computed);
        }
        let mut path = Vec::new();
        loop {
            let part = Ident::parse_any(input).map_err(|error| {
                Error::new(
                    error.span(),
                    "expected a kernel's name; a string goes in braces, as in `{\"name\"}`",
                )
            })?;
            path.push(part.unraw().to_string());
            // Rust's habit of `name::<T>` is forgiven.
            if input.parse::<Option<Token![::]>>()?.is_none() || input.peek(Token![<]) {
                return Ok(Self::Written(path.join("::")));
            }
        }
    }
}

impl Parse for TemplateArgument {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.peek(token::Brace) {
            input.parse().map(Self::Computed)
        } else if input.peek(Lit) {
            input.parse().map(Self::Literal)
        } else {
            input.parse().map(Self::Type)
        }
    }
}
