//! `call_host!(module, name<T, {N}>(arguments) -> Type)`, whose parts are those of a launch.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Result, Type};

use super::expand::{arguments, import, name};
use super::parse::{Arguments, CalleeSyntax, is, is_chevron, module_and_rest};

const FORM: &str = "write `call_host!(module, name(arguments))`";

pub struct HostCallSyntax {
    module: Expr,
    function: CalleeSyntax,
    arguments: Arguments,
    result: Option<Type>,
}

impl Parse for HostCallSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let (module, mut tokens) = module_and_rest(input, FORM)?;

        let mut result = None;
        let is_arrow = |two: &[TokenTree]| is(&two[0], '-') && is(&two[1], '>');
        if let Some(arrow) = tokens.windows(2).position(is_arrow) {
            result = Some(syn::parse2(tokens.drain(arrow..).skip(2).collect())?);
        }
        if let Some(chevron) = tokens.windows(3).find(|three| is_chevron(three)) {
            let message = "a host function has no grid; a kernel goes in `launch!`";
            return Err(Error::new(chevron[0].span(), message));
        }
        let arguments = match tokens.pop() {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => group,
            last => {
                let end = last.map_or_else(Span::call_site, |token| token.span());
                return Err(Error::new(
                    end,
                    format!("the arguments are missing: {FORM}"),
                ));
            }
        };
        if tokens.is_empty() {
            let message = format!("the function's name is missing: {FORM}");
            return Err(Error::new(arguments.span(), message));
        }
        Ok(Self {
            module,
            function: syn::parse2(tokens.into_iter().collect())?,
            arguments: Arguments::new(arguments.stream())?,
            result,
        })
    }
}

impl HostCallSyntax {
    pub fn expand(&self, method: &str) -> TokenStream {
        let root = crate::root::path();
        let support = quote!(#root::__private::launch_support);
        let module = &self.module;
        let function = name(&self.function, &root);
        let import = import(&self.arguments, &support);
        let arguments = arguments(&self.arguments);
        let method = match &self.result {
            None => format_ident!("{method}").into_token_stream(),
            Some(result) => {
                let method = format_ident!("{method}_for");
                quote!(#method::<#result>)
            }
        };
        quote!({
            #import
            #support::HostCall {
                module: &(#module),
                function: #function,
                arguments: #arguments,
            }
            .#method()
        })
    }
}
