//! The state of the parse, which axes and options both add to.

use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Token, parenthesized, token};

use super::model::{Args, Axis, TestKind};
use crate::declare::query::Answers;
use crate::declare::rows::Column;

pub struct ArgsParser<'a> {
    pub test_kind: TestKind,
    pub args: Args,
    /// The types that were given without a parameter's name, and where their axis stands among the
    /// others.
    pub unnamed: Option<(usize, Axis)>,
    /// The parameters that selectors name.
    pub selected: Vec<(Ident, usize)>,
    /// The names of the options that choose a device, as they were written.
    pub device_options: Vec<Ident>,
    pub answers: &'a mut Answers,
}

impl ArgsParser<'_> {
    /// `name =` or `(name, name) =`, and the parameters so named.
    pub fn names(&self, input: ParseStream) -> syn::Result<(Vec<Ident>, Vec<usize>)> {
        let names: Vec<Ident> = if input.peek(token::Paren) {
            let content;
            parenthesized!(content in input);
            let names = Punctuated::<Ident, Token![,]>::parse_terminated(&content)?;
            if names.is_empty() {
                return Err(content
                    .error("name the parameters that vary together, as in `(m, n) = [(1, 7)]`"));
            }
            names.into_iter().collect()
        } else {
            vec![input.parse()?]
        };
        input.parse::<Token![=]>()?;
        let find = |name: &Ident| {
            let message =
                format!("the function has no parameter `{name}`: add one, or remove this");
            self.args
                .parameter(name)
                .ok_or_else(|| Error::new(name.span(), message))
        };
        let parameters = names.iter().map(find).collect::<syn::Result<_>>()?;
        Ok((names, parameters))
    }

    /// What each of `parameters` takes.
    pub fn columns(&self, parameters: &[usize]) -> Vec<Column> {
        let column = |&parameter: &usize| {
            if self.args.parameters[parameter].is_type() {
                Column::Type
            } else {
                Column::Expression
            }
        };
        parameters.iter().map(column).collect()
    }
}
