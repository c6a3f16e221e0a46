//! The check macros.
use proc_macro2::TokenStream;
pub enum Kind {
    Unit,
    Near,
    Norm,
    Permutation,
    Residual,
}
pub fn expand(_: Kind, _: TokenStream) -> TokenStream {
    todo!()
}
