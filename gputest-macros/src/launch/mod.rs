//! `launch!(module, name<T, {N}><<<grid, block, shared_bytes, cluster = extents>>>(arguments))`, and `call_host!`.

mod expand;
mod host_call;
mod parse;

use proc_macro2::TokenStream;

/// `method` is the one that runs the call: it panics, or it returns the error.
pub fn expand(method: &str, input: TokenStream) -> TokenStream {
    syn::parse2(input).map_or_else(syn::Error::into_compile_error, |launch| {
        expand::launch(&launch, method)
    })
}

/// The same for `call_host!`.
pub fn expand_host_call(method: &str, input: TokenStream) -> TokenStream {
    let expand = |call: host_call::HostCallSyntax| call.expand(method);
    syn::parse2(input).map_or_else(syn::Error::into_compile_error, expand)
}
