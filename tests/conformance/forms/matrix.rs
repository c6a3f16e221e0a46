//! The tensor-core instructions. Fragments go in and out as raw registers, so their layouts are
//! tested too.

use super::memory::{fill_scratch, read_scratch};
use crate::form::{Form, custom, registers};

pub const FP8_PAIRS: [[&str; 2]; 4] = [
    ["e4m3", "e4m3"],
    ["e4m3", "e5m2"],
    ["e5m2", "e4m3"],
    ["e5m2", "e5m2"],
];

/// Products whose D, A, B and C fragments are given as a register count and a kind.
fn product(pattern: &str, fragments: [(usize, &str); 4]) -> Vec<Form> {
    let (signature, operands) = product_operands(fragments);
    custom(pattern, &signature, &format!("OP {operands};"))
}

/// A fragment of so many registers of a kind, as a signature spells it.
pub fn list((count, kind): (usize, &str)) -> String {
    match kind {
        "s32" => format!("{count}*accumulator"),
        "b32" => format!("{count}*b32"),
        float => format!("{count}*fragment_{float}"),
    }
}

/// The signature of a product, and its four operands.
fn product_operands([d, a, b, c]: [(usize, &str); 4]) -> (String, String) {
    let [a_end, b_end, c_end] = [a.0, a.0 + b.0, a.0 + b.0 + c.0];
    let [a_list, b_list, c_list] =
        [0..a_end, a_end..b_end, b_end..c_end].map(|range| registers("i", range));
    let signature = format!("{} < {} {} {}", list(d), list(a), list(b), list(c));
    (
        signature,
        format!("{{OUT}}, {{{a_list}}}, {{{b_list}}}, {{{c_list}}}"),
    )
}

pub fn mma() -> Vec<Form> {
    let mut forms = Vec::new();
    let mut add = |shape: &str, types: &str, [a, b, c]: [(usize, &str); 3]| {
        forms.extend(product(
            &format!("mma.sync.aligned.{shape}.row.col{types}"),
            [c, a, b, c],
        ));
    };
    for (shape, b) in [("m16n8k8", 1), ("m16n8k16", 2)] {
        add(
            shape,
            ".f32.f16.f16.f32",
            [(2 * b, "f16"), (b, "f16"), (4, "f32")],
        );
        add(
            shape,
            ".f16.f16.f16.f16",
            [(2 * b, "f16"), (b, "f16"), (2, "f16")],
        );
        add(
            shape,
            ".f32.bf16.bf16.f32",
            [(2 * b, "bf16"), (b, "bf16"), (4, "f32")],
        );
    }
    for (shape, b) in [("m16n8k4", 1), ("m16n8k8", 2)] {
        add(
            shape,
            ".f32.tf32.tf32.f32",
            [(2 * b, "f32"), (b, "f32"), (4, "f32")],
        );
    }
    for (shape, b) in [("m16n8k16", 1), ("m16n8k32", 2)] {
        for [left, right] in FP8_PAIRS {
            add(
                shape,
                &format!(".f32.{left}.{right}.f32"),
                [(2 * b, left), (b, right), (4, "f32")],
            );
            add(
                shape,
                &format!(".f16.{left}.{right}.f16"),
                [(2 * b, left), (b, right), (2, "f16")],
            );
        }
    }
    for (shape, a, b, c) in [
        ("m8n8k4", 1, 1, 2),
        ("m16n8k4", 2, 1, 4),
        ("m16n8k8", 4, 2, 4),
        ("m16n8k16", 8, 4, 4),
    ] {
        add(
            shape,
            "{,.rn,.rz,.rm,.rp}.f64.f64.f64.f64",
            [(a, "f64"), (b, "f64"), (c, "f64")],
        );
    }
    let integers = [
        (
            "{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32",
            ["m8n8k16", "m16n8k16", "m16n8k32"],
        ),
        (
            "{,.satfinite}.s32.{u4,s4}.{u4,s4}.s32",
            ["m8n8k32", "m16n8k32", "m16n8k64"],
        ),
        (
            ".s32.b1.b1.s32.{and,xor}.popc",
            ["m8n8k128", "m16n8k128", "m16n8k256"],
        ),
    ];
    for (types, shapes) in integers {
        for (shape, (a, b, c)) in shapes.into_iter().zip([(1, 1, 2), (2, 1, 4), (4, 2, 4)]) {
            add(shape, types, [(a, "b32"), (b, "b32"), (c, "s32")]);
        }
    }
    for (d, c) in [
        ((4, "f16"), (4, "f16")),
        ((8, "f32"), (4, "f16")),
        ((8, "f32"), (8, "f32")),
    ] {
        let pattern = format!(
            "mma.sync.aligned.m8n8k4.{{row,col}}.{{row,col}}.{}.f16.f16.{}",
            d.1, c.1
        );
        forms.extend(product(&pattern, [d, (2, "f16"), (2, "f16"), c]));
    }
    forms
}

/// `mma.sp`, with metadata that the last input draws from the values which the ISA allows.
pub fn sparse() -> Vec<Form> {
    let mut forms = Vec::new();
    // Each is the types, the kinds of A, B and C, and the depth at which A has two registers.
    let mut types = vec![
        (".f32.f16.f16.f32".to_owned(), ["f16", "f16", "f32"], 16),
        (".f16.f16.f16.f16".to_owned(), ["f16", "f16", "f16"], 16),
        (".f32.bf16.bf16.f32".to_owned(), ["bf16", "bf16", "f32"], 16),
        (".f32.tf32.tf32.f32".to_owned(), ["f32", "f32", "f32"], 8),
        (
            "{,.satfinite}.s32.{u8,s8}.{u8,s8}.s32".to_owned(),
            ["b32", "b32", "s32"],
            32,
        ),
        (
            "{,.satfinite}.s32.{u4,s4}.{u4,s4}.s32".to_owned(),
            ["b32", "b32", "s32"],
            64,
        ),
    ];
    for [a, b] in FP8_PAIRS {
        types.push((format!(".f32.{a}.{b}.f32"), [a, b, "f32"], 32));
    }
    for (types, [a, b, c], least_depth) in types {
        for (depth, rows) in [(least_depth, 2), (2 * least_depth, 4)] {
            if a.starts_with('e') && rows == 2 {
                continue;
            }
            let selectors = if least_depth < 32 { 8 / rows } else { 4 / rows };
            let c = (if c == "f16" { 2 } else { 4 }, c);
            let (signature, operands) = product_operands([c, (rows, a), (rows, b), c]);
            // The values of one chunk, as the digits of a number.
            for (opcode, chunks) in [("sp", "edcb98764321"), ("sp::ordered_metadata", "edc984")] {
                let chunks = if a == "f32" { "e4" } else { chunks };
                let mut body = format!(
                    "mov.b32 t0, i{}; mov.b32 t1, 0; mov.b64 w0, 0x{chunks};",
                    2 * rows + c.0
                );
                body += &format!(
                    "rem.u32 t2, t0, {0}; div.u32 t0, t0, {0}; shl.b32 t2, t2, 2; bfe.u64 w1, w0, t2, 4;
                    cvt.u32.u64 t2, w1; mad.lo.u32 t1, t1, 16, t2;",
                    chunks.len()
                )
                .repeat(8);
                for selector in 0..selectors {
                    forms.extend(custom(
                        &format!("mma.{opcode}.sync.aligned.m16n8k{depth}.row.col{types} selector {selector}"),
                        &format!("{signature} b32"),
                        &format!("{body} OP {operands}, t1, {selector};"),
                    ));
                }
            }
        }
    }
    forms
}

pub fn wmma() -> Vec<Form> {
    let mut forms = Vec::new();
    let any = "{row,col}";
    let mut multiply = |shape: &str, types: &str, fragments| {
        forms.extend(product(
            &format!("wmma.mma.sync.aligned.{any}.{any}.{shape}.{types}"),
            fragments,
        ));
    };
    // Each is the matrix, the layouts, the shape, the types and the registers of a load.
    let mut loads = Vec::new();
    for (shape, a, b) in [("m16n16k16", 2, 2), ("m8n32k16", 1, 4), ("m32n8k16", 4, 1)] {
        let (half, single, integer) = ((4, "f16"), (8, "f32"), (8, "s32"));
        for (d, c) in [
            (half, half),
            (half, single),
            (single, half),
            (single, single),
        ] {
            multiply(
                shape,
                &format!("{}.{}", d.1, c.1),
                [d, (8, "f16"), (8, "f16"), c],
            );
        }
        multiply(
            shape,
            "f32.bf16.bf16.f32",
            [single, (2 * a, "bf16"), (2 * b, "bf16"), single],
        );
        multiply(
            shape,
            "s32.{s8.s8,u8.u8}.s32{,.satfinite}",
            [integer, (a, "b32"), (b, "b32"), integer],
        );
        for (matrix, bytes) in [("a", a), ("b", b)] {
            loads.extend(
                [("f16", 8), ("bf16", 2 * bytes), ("{s8,u8}", bytes)]
                    .map(|(ty, n)| (matrix, any, shape, ty, n)),
            );
        }
        loads.extend([
            ("c", any, shape, "f16", 4),
            ("c", any, shape, "{f32,s32}", 8),
        ]);
    }
    multiply(
        "m16n16k8",
        "f32.tf32.tf32.f32",
        [(8, "f32"), (4, "f32"), (4, "f32"), (8, "f32")],
    );
    multiply(
        "m8n8k4",
        "{,rz.}f64.f64.f64.f64",
        [(2, "f64"), (1, "f64"), (1, "f64"), (2, "f64")],
    );
    let small = [(2, "s32"), (1, "b32"), (1, "b32"), (2, "s32")];
    forms.extend(product(
        "wmma.mma.sync.aligned.row.col.m8n8k32.s32.{s4.s4,u4.u4}.s32{,.satfinite}",
        small,
    ));
    forms.extend(product(
        "wmma.mma.{xor,and}.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32",
        small,
    ));
    for (matrix, packed) in [("a", "row"), ("b", "col")] {
        loads.extend([
            (matrix, any, "m16n16k8", "tf32", 4),
            (matrix, any, "m8n8k4", "f64", 1),
        ]);
        loads.extend([
            (matrix, packed, "m8n8k32", "{s4,u4}", 1),
            (matrix, packed, "m8n8k128", "b1", 1),
        ]);
    }
    loads.extend([
        ("c", any, "m16n16k8", "f32", 8),
        ("c", any, "m8n8k4", "f64", 2),
    ]);
    loads.push(("c", any, "{m8n8k32,m8n8k128}", "s32", 2));

    for (matrix, layouts, shape, types, count) in loads {
        let register = if types == "f64" { "b64" } else { "b32" };
        // The largest stride at which every shape of the type still fits the scratch; else the
        // default.
        let stride = match (types, shape) {
            ("b1", _) => ", 256",
            ("{s4,u4}", _) => ", 64",
            (_, "m8n32k16" | "m32n8k16") => "",
            _ => ", 32",
        };
        let spaces = [(".shared", "shared"), (".global", "global"), ("", "global")];
        for (space, base) in &spaces[..if shape.starts_with("m16n16") { 3 } else { 1 }] {
            let rest = format!("sync.aligned.{layouts}.{shape}{space}.{types}");
            let load = format!("{} OP {{OUT}}, [{base}]{stride};", fill_scratch());
            forms.extend(custom(
                &format!("wmma.load.{matrix}.{rest}"),
                &format!("{count}*{register} < 16*b32"),
                &load,
            ));
            if matrix == "c" {
                let fragment = registers("i", 16..16 + count);
                let store = format!(
                    "{} OP [{base}], {{{fragment}}}{stride}; {}",
                    fill_scratch(),
                    read_scratch(base)
                );
                forms.extend(custom(
                    &format!("wmma.store.d.{rest}"),
                    &format!("16*b32 < 16*b32 {count}*{register}"),
                    &store,
                ));
            }
        }
    }
    forms
}
