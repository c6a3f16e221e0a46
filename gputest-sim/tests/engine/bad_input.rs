use gputest_sim::{ErrorKind, Program, limits};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::rig::{HEADER, Rig, kernel};

fn tour() -> Rig {
    let (declarations, body) = include_str!("tour.ptx")
        .split_once("// The kernel's body.")
        .unwrap();
    Rig {
        max_steps: 3000,
        ..kernel(2, 64, body).after(declarations)
    }
}

#[track_caller]
fn refusal(rig: &Rig) -> (ErrorKind, String) {
    let error = rig.try_run().err().expect("the input is refused");
    (error.kind(), error.to_string())
}

#[test]
fn the_text_that_is_fuzzed_runs_clean() {
    assert_eq!(tour().clean().out().len(), 128);
}

#[test]
fn text_cut_short_anywhere_is_refused_with_a_line_or_lacks_the_kernel() {
    let text = tour().text;
    for len in 0..text.trim_end().len() {
        match Program::parse(&text[..len]) {
            Ok(program) => assert!(program.kernel("k").is_none(), "at {len}"),
            Err(error) => assert!(
                error
                    .line()
                    .is_some_and(|line| line as usize <= text[..len].lines().count() + 1)
            ),
        }
    }
}

#[test]
fn a_malformed_statement_is_refused_with_its_line() {
    for (statement, cause) in [
        ("add.u32 %r1, %r2;", "operands"),
        ("add.u32 %r1, %r20, 1;", "`%r20` is not declared"),
        ("add.u64 %r1, %d1, 1;", "`%r1` cannot hold a .u64"),
        ("@%r1 ret;", "`%r1` cannot hold a .pred"),
        ("bra nowhere;", "`nowhere` is not defined"),
        ("mov.u32 %r1, 1 / 0;", "`/` has no value"),
        ("mov.u32 %r1, 0x;", "`0x` is not a number"),
        ("mov.u32 %r1 %r2;", "expected `,` or `;`"),
        ("ld.global.v2.u32 {%r1}, [%in];", "a vector of 2"),
        ("st.global.u32 %in, 1;", "square brackets"),
        (
            &format!("ld{}.u32 %r1, [%in];", ".ca".repeat(100_000)),
            "more than 32 modifiers",
        ),
    ] {
        let rig = kernel(1, 1, statement);
        let (kind, message) = refusal(&rig);
        assert_eq!(kind, ErrorKind::Malformed, "{message}");
        assert!(
            message.starts_with(&format!("PTX line {}: ", rig.line_of(statement)))
                && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn what_is_unsupported_is_named_and_fails_only_its_own_kernel() {
    for (statement, name) in [
        ("multimem.st.b32 [%d1], %r1;", "`multimem.st.b32`"),
        (
            "tex.1d.v4.f32.s32 {%r1, %r2, %r3, %r4}, [%d1, {%r5}];",
            "`tex.1d.v4.f32.s32`",
        ),
        (
            "cp.async.bulk.tensor.1d.shared::cta.global.tile [s], [%d1, {%r1}], [s];",
            "`cp.async.bulk.tensor",
        ),
        ("ld.global.L9::new.u32 %r1, [%in];", "`.L9::new`"),
        ("mov.u32 %r1, %pm0;", "`%pm0`"),
    ] {
        let rig = kernel(1, 1, statement).after(".entry other() { ret; }");
        let (kind, message) = refusal(&rig);
        assert!(
            kind == ErrorKind::Unsupported && message.contains(name),
            "{message}"
        );
        Program::parse(&rig.text).unwrap().decode("other").unwrap();
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
    for rig in [
        kernel(1, 1, &nested("{", "}")),
        kernel(1, 1, &format!("mov.u32 %r1, {};", nested("(", ")"))),
        kernel(1, 1, &format!("mov.u32 %r1, {};", nested("{", "}"))),
        kernel(1, 1, &format!("mov.u32 %r1, {}1;", "-".repeat(100_000))),
        kernel(1, 1, &format!("mov.u32 %r1, {}1;", "1?1:".repeat(100_000))),
        kernel(1, 1, ".local .b8 big[524289];"),
        kernel(1, 1, ".local .b8 a[524288], b[524288], c[1];"),
        kernel(1, 1, ".shared .b8 big[262144];"),
        kernel(1, 1, "").after(".global .b64 huge[4294967296][4294967296];"),
        kernel(1, 1, "").with(".param .u64 in", ".param .u64 in, .param .b8 big[32764]"),
        kernel((1 << 24) + 1, 1, ""),
        Rig {
            text: HEADER.to_owned() + &" ".repeat(limits::SOURCE_BYTES),
            ..kernel(1, 1, "")
        },
    ] {
        assert_eq!(refusal(&rig).0, ErrorKind::Limit, "{:.600}", rig.text);
    }
    let huge = kernel(1, 1, "").after(&format!(".global .b8 huge[{}];", limits::MEMORY_BYTES + 1));
    assert_eq!(refusal(&huge).0, ErrorKind::OutOfMemory);
}

const SPLICES: &[&str] = &[
    "0",
    "-1",
    "3",
    "4294967295",
    "0x8000000000000000",
    "_",
    "é",
    "\"",
    "/*",
    "b128",
    "pred",
    "v8",
    "u8",
];

/// `PROPTEST_CASES` may ask for more.
fn config() -> ProptestConfig {
    let config = ProptestConfig::default();
    ProptestConfig {
        cases: config.cases.max(1500),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..config
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn damaged_text_is_refused_with_a_line_or_runs_to_an_end(edits in prop::collection::vec(any::<(Index, Index, u8)>(), 1..3)) {
        let rig = tour();
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%$".contains(byte);
        let chunks = rig.text.as_bytes().chunk_by(|a, b| in_word(a) && in_word(b));
        let mut tokens: Vec<_> = chunks.map(|token| std::str::from_utf8(token).unwrap()).collect();
        for (place, source, kind) in edits {
            let solid: Vec<_> = (0..tokens.len()).filter(|&index| !tokens[index].trim().is_empty()).collect();
            let place = *place.get(&solid);
            // A token of the same sort often still decodes, and so reaches the interpreter.
            let sort = |token: &str| token.bytes().next().map(|byte| (byte == b'%', byte.is_ascii_digit(), in_word(&byte)));
            let alike: Vec<_> = tokens.iter().copied().filter(|token| sort(token) == sort(tokens[place])).collect();
            tokens[place] = match kind % 8 {
                0 => "",
                1 => tokens[*source.get(&solid)],
                2 | 3 => *source.get(SPLICES),
                _ => *source.get(&alike),
            };
        }
        if let Err(error) = (Rig { text: tokens.concat(), ..rig.clone() }).try_run() {
            prop_assert!(error.line().is_some() || error.kind() != ErrorKind::Malformed, "{error}");
        }
    }
}
