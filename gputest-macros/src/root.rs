//! The path by which generated code reaches gputest.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

/// `::gputest`, or the name that the user's manifest gives it.
pub fn path() -> TokenStream {
    let name = match crate_name("gputest") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "gputest".to_owned(),
    };
    let name = Ident::new(&name, Span::call_site());
    quote!(::#name)
}
