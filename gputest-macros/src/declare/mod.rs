//! The macros that declare tests.
use proc_macro2::TokenStream;
pub fn gpu_test(_: TokenStream, _: TokenStream) -> TokenStream {
    todo!()
}
pub fn gpu_typed_test(_: TokenStream, _: TokenStream) -> TokenStream {
    todo!()
}
pub fn typed_suite(_: TokenStream, _: TokenStream) -> TokenStream {
    todo!()
}
pub fn instantiate_suite(_: TokenStream) -> TokenStream {
    todo!()
}
pub fn type_list(_: TokenStream) -> TokenStream {
    todo!()
}
pub fn resume(_: TokenStream) -> TokenStream {
    todo!()
}
