//! The user's function, and the parameters that axes fill.

use proc_macro2::{Ident, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, Error, FnArg, GenericParam, Pat, ReturnType, Safety, Signature, Type, Visibility,
};

use super::attrs::Attrs;

/// A test as written. Its body is never parsed, which keeps expansion quick.
pub struct TestFunction {
    pub attrs: Attrs,
    pub visibility: Visibility,
    pub signature: Signature,
    pub body: TokenStream,
}

/// What a parameter takes.
#[derive(Clone)]
pub enum ParameterKind {
    Type,
    Const(Box<Type>),
    Value,
    Gpu,
    /// The axis of `simulate`, which the function does not take.
    Target,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: Ident,
    pub kind: ParameterKind,
}

impl Parameter {
    /// The name in case names, where a leading underscore means nothing.
    pub fn label(&self) -> String {
        bare(&self.name)
    }

    pub fn is_called(&self, name: &Ident) -> bool {
        !matches!(self.kind, ParameterKind::Gpu) && bare(&self.name) == bare(name)
    }

    pub fn is_type(&self) -> bool {
        matches!(self.kind, ParameterKind::Type)
    }

    pub fn is_generic(&self) -> bool {
        matches!(self.kind, ParameterKind::Type | ParameterKind::Const(_))
    }
}

fn bare(name: &Ident) -> String {
    name.unraw().to_string().trim_start_matches('_').to_owned()
}

impl Parse for TestFunction {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = Attrs(input.call(Attribute::parse_outer)?);
        let visibility = input.parse()?;
        let start = input.span();
        let signature = input
            .parse()
            .map_err(|_| Error::new(start, "a test is a function: put this attribute on a `fn`"))?;
        Ok(Self {
            attrs,
            visibility,
            signature,
            body: input.parse()?,
        })
    }
}

impl TestFunction {
    pub fn name(&self) -> &Ident {
        &self.signature.ident
    }

    pub fn returns_a_value(&self) -> bool {
        match &self.signature.output {
            ReturnType::Default => false,
            ReturnType::Type(_, ty) => {
                !matches!(ungrouped(ty), Type::Tuple(unit) if unit.elems.is_empty())
            }
        }
    }

    /// The type and const parameters, then the arguments, each in order. Fails if this cannot be a
    /// test.
    pub fn parameters(&self) -> syn::Result<Vec<Parameter>> {
        if let Some(token) = &self.signature.asyncness {
            return Err(Error::new_spanned(
                token,
                "a launch waits for its kernel, so a test is not async: remove this",
            ));
        }
        if let Safety::Unsafe(token) = &self.signature.safety {
            return Err(Error::new_spanned(
                token,
                "a test cannot be `unsafe`: use an `unsafe` block in its body",
            ));
        }
        self.attrs.refuse_another_test_attribute()?;
        if let Some(attr) = self
            .attrs
            .find("should_panic")
            .filter(|_| self.returns_a_value())
        {
            return Err(Error::new_spanned(
                attr,
                "a test that should panic returns nothing: remove its return type",
            ));
        }
        let generics =
            self.signature
                .generics
                .params
                .iter()
                .filter_map(|parameter| match parameter {
                    GenericParam::Type(ty) => Some(Parameter {
                        name: ty.ident.clone(),
                        kind: ParameterKind::Type,
                    }),
                    GenericParam::Const(constant) => Some(Parameter {
                        name: constant.ident.clone(),
                        kind: ParameterKind::Const(Box::new(constant.ty.clone())),
                    }),
                    GenericParam::Lifetime(_) => None,
                });
        generics
            .map(Ok)
            .chain(self.signature.inputs.iter().map(argument))
            .collect()
    }
}

fn argument(argument: &FnArg) -> syn::Result<Parameter> {
    let FnArg::Typed(argument) = argument else {
        return Err(Error::new_spanned(
            argument,
            "a test is a free function: remove `self`",
        ));
    };
    let name = match &*argument.pat {
        Pat::Ident(pattern) => Some(pattern.ident.clone()),
        _ => None,
    };
    let (shared, referent) = match ungrouped(&argument.ty) {
        Type::Reference(reference) => (reference.mutability.is_none(), ungrouped(&reference.elem)),
        ty => (false, ty),
    };
    let is_gpu = match referent {
        Type::Path(ty) => ty
            .path
            .segments
            .last()
            .is_some_and(|last| last.ident == "Gpu"),
        _ => false,
    };
    if is_gpu && !shared {
        return Err(Error::new_spanned(
            &argument.ty,
            "a test borrows its device: write `&Gpu`",
        ));
    }
    // The name alone marks the device where its type goes by an alias.
    if is_gpu || shared && name.as_ref().is_some_and(|name| bare(name) == "gpu") {
        return Ok(Parameter {
            name: name.unwrap_or_else(|| quote::format_ident!("gpu")),
            kind: ParameterKind::Gpu,
        });
    }
    let message = "an axis finds its parameter by name: write one `name: Type` for each value";
    Ok(Parameter {
        name: name.ok_or_else(|| Error::new_spanned(&argument.pat, message))?,
        kind: ParameterKind::Value,
    })
}

/// `ty` without the invisible brackets that `macro_rules!` puts round a `$t:ty`.
pub fn ungrouped(mut ty: &Type) -> &Type {
    while let Type::Group(group) = ty {
        ty = &group.elem;
    }
    ty
}
