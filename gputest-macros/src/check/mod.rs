//! The check macros: `parse` reads a call, `validate` holds it to its macro's options, and `expand` emits it.

mod expand;
mod parse;
mod validate;

use proc_macro2::TokenStream;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unit,
    Near,
    Norm,
    Permutation,
    Residual,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Unit => "unit_check",
            Self::Near => "near_check",
            Self::Norm => "norm_check",
            Self::Permutation => "permutation_check",
            Self::Residual => "residual_check",
        }
    }

    /// The shortest call.
    fn usage(self) -> String {
        let arguments = match self {
            Self::Unit | Self::Near | Self::Permutation => "actual, expected",
            Self::Norm => "actual, expected, max = 1e-3",
            Self::Residual => "error, m = rows, factor = 40.0",
        };
        format!("{}!({arguments})", self.name())
    }
}

pub fn expand(kind: Kind, input: TokenStream) -> TokenStream {
    let check = parse::check(kind, input).and_then(|check| validate::check(&check).map(|()| check));
    match check {
        Ok(check) => expand::check(&check),
        Err(error) => error.into_compile_error(),
    }
}
