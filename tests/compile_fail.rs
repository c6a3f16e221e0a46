//! Each misuse of a macro is one compile error, at the user's token, that says the fix.

#[test]
fn misuses_are_explained() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
