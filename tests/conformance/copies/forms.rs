//! Every bulk copy that the suite tries.

use gputest::{Interleave, Swizzle};

use super::case::{Case, Choices, Map, SWIZZLES, size_of_type};
use super::kernel::{CASES, Form, MOST_BLOCKS, VALUES};
use super::random::Random;
use crate::form::{expand, registers};

const COMPLETE_TX: &str = "mbarrier::complete_tx::bytes";
/// The types of a tensor map, in the order of `tensormap.replace`.
const TYPES: [&str; 13] = [
    "u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32",
    "tf32.ftz",
];
const MAP_FENCES: &str = "fence.proxy.tensormap::generic.release.gpu;
    fence.proxy.tensormap::generic.acquire.gpu [map], 128;";

/// A form whose cases come from `draw`, which is given their index.
fn form(name: String, body: String, mut draw: impl FnMut(usize, &mut Random) -> Case) -> Form {
    let mut random = Random::named(&name);
    Form {
        cases: (0..CASES).map(|index| draw(index, &mut random)).collect(),
        name,
        body,
        blocks: 1,
        values: None,
        may_trap: false,
    }
}

fn of_rank(rank: usize) -> Choices {
    Choices {
        rank,
        ..Choices::default()
    }
}

/// The map and the coordinates, as an operand.
fn tensor(rank: usize) -> String {
    format!("[map, {{{}}}]", registers("c", 0..rank))
}

/// The load or the store that suits some choices.
fn instruction(choices: Choices) -> String {
    let rank = choices.rank;
    let start = format!("cp.async.bulk.tensor.{rank}d");
    let tensor = tensor(rank);
    let load = format!("{start}.shared::cluster.global");
    match (choices.is_store, choices.is_im2col) {
        (false, false) => format!("{load}.{COMPLETE_TX} [tile], {tensor}, [barrier];"),
        (false, true) => format!(
            "{load}.im2col.{COMPLETE_TX} [tile], {tensor}, [barrier], {{{}}};",
            registers("offset", 0..rank - 2)
        ),
        (true, false) => format!("{start}.global.shared::cta.bulk_group {tensor}, [tile];"),
        (true, true) => {
            format!("{start}.global.shared::cta.im2col_no_offs.bulk_group {tensor}, [tile];")
        }
    }
}

fn reduction(rank: usize, operator: &str, mode: &str) -> String {
    format!(
        "cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{operator}.{mode}.bulk_group {}, [tile];",
        tensor(rank)
    )
}

fn drawn(label: &str, choices: Choices) -> Form {
    let mode = if choices.is_im2col { "im2col" } else { "tiled" };
    let direction = if choices.is_store { "store" } else { "load" };
    let name = format!("{}d {mode} {direction}, {label}", choices.rank);
    form(name, instruction(choices), |_, random| {
        Case::tensor(choices, random)
    })
}

/// Loads and stores of each rank, mode, swizzle and interleave.
pub fn layouts() -> Vec<Form> {
    let mut forms = Vec::new();
    for (is_im2col, is_store) in [(false, false), (false, true), (true, false), (true, true)] {
        for rank in if is_im2col { 3 } else { 1 }..=5 {
            let choices = Choices {
                is_store,
                is_im2col,
                ..of_rank(rank)
            };
            for swizzle in SWIZZLES {
                let choices = Choices {
                    swizzle: Some(swizzle),
                    ..choices
                };
                forms.push(drawn(&format!("swizzle {swizzle:?}"), choices));
            }
            let interleaves = [Interleave::Bytes16, Interleave::Bytes32];
            for interleave in interleaves.into_iter().filter(|_| rank >= 3) {
                let choices = Choices {
                    interleave,
                    ..choices
                };
                forms.push(drawn(&format!("interleave {interleave:?}"), choices));
            }
        }
    }
    let name = "2d tiled load, far outside".to_owned();
    forms.push(form(name, instruction(of_rank(2)), |index, _| {
        let far = [0, 1 << 30, i32::MIN, i32::MAX - 7];
        Case::matrix("u16", [64, 4], [16, 12], [far[index % 4], far[index / 4]])
    }));
    let name = "2d tiled load, rows that overlap".to_owned();
    forms.push(form(name, instruction(of_rank(2)), |index, _| {
        let mut case = Case::matrix("u16", [64, 4], [32, 3], [8, 1]);
        case.map.as_mut().unwrap().strides = vec![8 * index];
        case
    }));
    forms
}

fn on_edge_values(name: String, body: String, ty: &'static str) -> Form {
    Form {
        values: Some(ty),
        ..form(name, body, |_, _| Case::row(ty, VALUES))
    }
}

/// The fill of each float type, and what a copy does to its values.
pub fn floats() -> Vec<Form> {
    let mut forms = Vec::new();
    for ty in TYPES.into_iter().filter(|ty| ty.contains('f')) {
        let choices = Choices {
            ty: Some(ty),
            fills_nan: true,
            ..of_rank(2)
        };
        forms.push(drawn(&format!("{ty} with a fill of NaN"), choices));
        for (direction, is_store) in [("load", false), ("store", true)] {
            let body = instruction(Choices {
                is_store,
                ..choices
            });
            forms.push(on_edge_values(format!("{direction} of {ty}"), body, ty));
        }
    }
    forms
}

fn operator_and_type(pair: &str) -> (&str, &'static str) {
    let (operator, ty) = pair.split_once(' ').unwrap();
    (
        operator,
        TYPES.into_iter().find(|&known| known == ty).unwrap(),
    )
}

pub fn tensor_reductions() -> Vec<Form> {
    let patterns = [
        "add {u32,s32,u64,f16,bf16,f32,f32.ftz,f64,tf32,tf32.ftz}",
        "{min,max} {u32,s32,u64,s64,f16,bf16}",
        "{inc,dec} u32",
        "{and,or,xor} {u32,s32,u64}",
    ];
    let mut forms = Vec::new();
    for pair in patterns.into_iter().flat_map(expand) {
        let (operator, ty) = operator_and_type(&pair);
        let body = reduction(2, operator, "tile");
        forms.push(on_edge_values(format!("tensor {pair}"), body, ty));
    }
    for (mode, ranks) in [("tile", 1..=5), ("im2col_no_offs", 3..=5)] {
        for rank in ranks {
            let choices = Choices {
                is_store: true,
                is_im2col: mode != "tile",
                ty: Some("u32"),
                ..of_rank(rank)
            };
            let name = format!("{rank}d {mode} add over edges");
            forms.push(form(name, reduction(rank, "add", mode), |_, random| {
                Case::tensor(choices, random)
            }));
        }
    }
    forms
}

/// The same cases in a cluster, each with the receivers that `receivers` gives for its index.
fn in_a_cluster(mut form: Form, blocks: usize, receivers: fn(usize) -> u32) -> Form {
    for (index, case) in form.cases.iter_mut().enumerate() {
        case.receivers = receivers(index);
    }
    Form { blocks, ..form }
}

fn any_blocks(index: usize) -> u32 {
    index.max(1) as u32
}

fn another_block(index: usize) -> u32 {
    2 << (index % (MOST_BLOCKS - 1))
}

/// Each destination that a copy can have, with and without a map, and the hints.
pub fn destinations() -> Vec<Form> {
    let mut forms = Vec::new();
    for (start, source) in [
        ("cp.async.bulk", "[global], bytes".to_owned()),
        ("cp.async.bulk.tensor.2d", tensor(2)),
    ] {
        let load = |label: &str, space: &str, more: &str, operands: &str| {
            let opcode = format!("{start}.shared::{space}.global.{COMPLETE_TX}{more}");
            let body = format!("{opcode} {};", operands.replace("SOURCE", &source));
            form(format!("{opcode} {label}"), body, |_, random| {
                if start.contains("tensor") {
                    Case::tensor(of_rank(2), random)
                } else {
                    Case::bulk(random)
                }
            })
        };
        let near = "[tile], SOURCE, [barrier]";
        let far = "[far_tile], SOURCE, [far_barrier]";
        let hinted = format!("{near}, policy");
        let multicast = format!("{near}, mask");
        let other = load("to another block", "cluster", "", far);
        let several = load(
            "to any blocks",
            "cluster",
            ".multicast::cluster",
            &multicast,
        );
        forms.extend([
            load("to its own block", "cta", "", near),
            load("to its own block", "cluster", ".L2::cache_hint", &hinted),
            in_a_cluster(other, MOST_BLOCKS, another_block),
            in_a_cluster(several, MOST_BLOCKS, any_blocks),
        ]);
    }
    let bulk = |opcode: String, operands: &str| {
        let body = format!("{opcode} {operands};");
        form(opcode, body, |_, random| Case::bulk(random))
    };
    let store = "cp.async.bulk.global.shared::cta.bulk_group";
    let between_blocks = bulk(
        format!("cp.async.bulk.shared::cluster.shared::cta.{COMPLETE_TX}"),
        "[far_tile], [shared], bytes, [far_barrier]",
    );
    forms.extend([
        bulk(store.to_owned(), "[global], [tile], bytes"),
        bulk(
            format!("{store}.L2::cache_hint"),
            "[global], [tile], bytes, policy",
        ),
        in_a_cluster(between_blocks, MOST_BLOCKS, another_block),
    ]);
    forms
}

pub fn bulk_reductions() -> Vec<Form> {
    let reduce = |opcode: String, operands: &str| {
        let name = opcode.rsplit('.').next().unwrap().replace("b32", "u32");
        let (_, ty) = operator_and_type(&format!(" {}", name.replace("b64", "u64")));
        let body = format!("{opcode} {operands};");
        let case = Case {
            bytes: VALUES * size_of_type(ty),
            receivers: 1,
            ..Case::default()
        };
        Form {
            values: Some(ty),
            ..form(opcode, body, |_, _| case.clone())
        }
    };
    let to_global = [
        "add.{u32,s32,u64,f32,f64,noftz.f16,noftz.bf16}",
        "{min,max}.{u32,s32,u64,s64,f16,bf16}",
        "{inc,dec}.u32",
        "{and,or,xor}.{b32,b64}",
    ];
    let to_a_block = [
        "add.{u32,s32,u64}",
        "{min,max}.{u32,s32}",
        "{inc,dec}.u32",
        "{and,or,xor}.b32",
    ];
    let to_global = to_global.into_iter().flat_map(expand).map(|end| {
        let opcode = format!("cp.reduce.async.bulk.global.shared::cta.bulk_group.{end}");
        reduce(opcode, "[global], [tile], bytes")
    });
    let to_a_block = to_a_block.into_iter().flat_map(expand).map(|end| {
        let opcode =
            format!("cp.reduce.async.bulk.shared::cluster.shared::cta.{COMPLETE_TX}.{end}");
        let form = reduce(opcode, "[far_tile], [tile], bytes, [far_barrier]");
        in_a_cluster(form, 2, |_| 0b10)
    });
    to_global.chain(to_a_block).collect()
}

/// `tensormap.replace` of a field, on the map at `address` in `space`.
fn replace(space: &str, address: &str, field: &str, operands: &str) -> String {
    let is_wide = ["global_address", "global_stride"].contains(&field);
    let bits = if is_wide { 64 } else { 32 };
    format!("tensormap.replace.tile.{field}{space}.b1024.b{bits} [{address}], {operands};\n")
}

/// Replaces a field in each of `count` dimensions, from the registers with a prefix.
fn replace_each(space: &str, address: &str, field: &str, prefix: &str, count: usize) -> String {
    let one = |index| replace(space, address, field, &format!("{index}, {prefix}{index}"));
    (0..count).map(one).collect()
}

/// A load through a map that the host has encoded as `spoil` leaves it, and the kernel mends.
fn mended(label: &str, choices: Choices, mend: String, spoil: impl Fn(&mut Map)) -> Form {
    let body = format!("{mend}{MAP_FENCES}{}", instruction(choices));
    form(format!("replace {label}"), body, |_, random| {
        let case = Case::tensor(choices, random);
        let mut encoded = case.map.clone().unwrap();
        spoil(&mut encoded);
        Case {
            encoded: Some(encoded),
            ..case
        }
    })
}

pub fn replacements() -> Vec<Form> {
    let one = |field, value: &str| replace(".global", "map", field, value);
    let each = |field, prefix, count| replace_each("", "map", field, prefix, count);
    let any = of_rank(5);
    let mut forms = vec![
        mended(
            "global_address",
            any,
            one("global_address", "global"),
            |map| map.start += 64,
        ),
        mended("global_dim", any, each("global_dim", "size", 5), |map| {
            map.sizes.fill(1)
        }),
        mended(
            "global_stride",
            any,
            each("global_stride", "stride", 4),
            |map| map.strides.fill(16),
        ),
        mended("box_dim", any, each("box_dim", "box", 5), |map| {
            map.tile.fill(1);
            map.tile[0] = 16 / size_of_type(map.ty);
        }),
        mended(
            "element_stride",
            any,
            each("element_stride", "step", 5),
            |map| map.element_strides.fill(8),
        ),
        mended("rank", of_rank(2), one("rank", "1"), |map| {
            map.sizes.push(2);
            map.strides.push(16);
            map.tile.push(2);
            map.element_strides.push(1);
        }),
    ];
    let filled = Choices {
        ty: Some("f16"),
        fills_nan: true,
        ..of_rank(2)
    };
    forms.push(mended("fill_mode", filled, one("fill_mode", "1"), |map| {
        map.fills_nan = false;
    }));
    for (number, swizzle) in SWIZZLES.into_iter().enumerate() {
        let choices = Choices {
            swizzle: Some(swizzle),
            ..of_rank(2)
        };
        let mend = one("swizzle_mode", &number.to_string());
        forms.push(mended(
            &format!("swizzle_mode {number}"),
            choices,
            mend,
            |map| {
                map.swizzle = Swizzle::None;
            },
        ));
    }
    for (number, interleave) in [(1, Interleave::Bytes16), (2, Interleave::Bytes32)] {
        let choices = Choices {
            interleave,
            swizzle: Some(Swizzle::Bytes32),
            ..of_rank(4)
        };
        let mend = one("interleave_layout", &number.to_string());
        forms.push(mended(
            &format!("interleave_layout {number}"),
            choices,
            mend,
            |map| {
                map.interleave = Interleave::None;
            },
        ));
    }
    forms.extend(TYPES.into_iter().enumerate().map(built_from_zeros));
    forms
}

/// A map that the kernel builds in shared memory, as Triton's do. A reduction tells apart the types
/// that a load cannot.
fn built_from_zeros((number, ty): (usize, &'static str)) -> Form {
    let one = |field, value: &str| replace(".shared::cta", "new_map", field, value);
    let each = |field, prefix, count| replace_each(".shared::cta", "new_map", field, prefix, count);
    let zeros = (0..128).step_by(8);
    let mut body: String = zeros
        .map(|at| format!("st.shared.b64 [new_map+{at}], 0;\n"))
        .collect();
    body.extend([
        one("global_address", "global"),
        one("rank", "1"),
        each("box_dim", "box", 2),
        each("global_dim", "size", 2),
        each("global_stride", "stride", 1),
        each("element_stride", "step", 2),
        one("elemtype", &number.to_string()),
        one("interleave_layout", "0"),
        one("swizzle_mode", "0"),
        one("fill_mode", "0"),
    ]);
    for at in (0..128).step_by(8) {
        body += &format!("ld.shared.b64 w0, [new_map+{at}]; st.global.b64 [map+{at}], w0;\n");
    }
    body += MAP_FENCES;
    body += &match ty {
        "u8" | "u16" | "tf32" => instruction(of_rank(2)),
        "u32" | "s32" | "u64" | "s64" => reduction(2, "min", "tile"),
        _ => reduction(2, "add", "tile"),
    };
    let mut form = on_edge_values(format!("replace every field, for {ty}"), body, ty);
    for case in &mut form.cases {
        case.encoded = Case::row("u8", 16).map;
    }
    form
}

/// Copies that a GPU refuses, and the last that it takes where no document gives the limit.
pub fn illegal() -> Vec<Form> {
    let mut forms = Vec::new();
    let mut add = |name: &str, body: String, case: Case| {
        forms.push(Form {
            name: name.to_owned(),
            body,
            cases: vec![case],
            blocks: 1,
            values: None,
            may_trap: true,
        });
    };
    let copy = |rank, is_store, is_im2col| {
        instruction(Choices {
            is_store,
            is_im2col,
            ..of_rank(rank)
        })
    };
    let load = || copy(2, false, false);
    let store = || copy(2, true, false);
    let at = |coordinates| Case::matrix("u16", [64, 4], [16, 3], coordinates);
    let rows = |count| Case::matrix("u16", [64, count], [16, 3], [0, 0]);
    add("load from 2^31 rows", load(), rows(1 << 31));
    add("load from more than 2^31 rows", load(), rows((1 << 31) + 1));
    add("load from half a chunk in", load(), at([4, 0]));
    add("store to half a chunk in", store(), at([4, 0]));
    add("store to a negative column", store(), at([-8, 0]));
    add("store to a negative row", store(), at([0, -1]));
    add("load of too low a rank", copy(1, false, false), at([0, 0]));
    add("load of too high a rank", copy(3, false, false), at([0, 0]));
    let misaligned = Case {
        shared_offset: 64,
        ..at([0, 0])
    };
    add("load to a misaligned tile", load(), misaligned.clone());
    add("store from a misaligned tile", store(), misaligned);

    for (name, field, value) in [
        ("load of rows of 24 bytes", "box_dim", "0, 12"),
        ("load from a dimension of length 0", "global_dim", "1, 0"),
        ("load of integers with a fill of NaN", "fill_mode", "1"),
    ] {
        let body = replace(".global", "map", field, value) + MAP_FENCES + &load();
        add(name, body, at([0, 0]));
    }
    let body = replace(".global", "map", "swizzle_mode", "1") + MAP_FENCES + &load();
    let wide = Case::matrix("u16", [64, 4], [32, 3], [0, 0]);
    add("load of rows wider than the swizzle", body, wide);

    let image = |corners: Option<[i32; 2]>, width| {
        let map = Map {
            ty: "u16",
            sizes: vec![16, 4, 2],
            strides: vec![16, 64],
            tile: [8, 2, 2][..3 - usize::from(corners.is_some())].to_vec(),
            corners: corners.map(|corners| corners.map(|offset| vec![offset])),
            element_strides: vec![1; 3],
            ..Map::default()
        };
        Case::through(map, vec![0, width, 0])
    };
    for (name, is_store, is_im2col, case) in [
        (
            "im2col load through a tiled map",
            false,
            true,
            image(None, 0),
        ),
        (
            "tiled load through an im2col map",
            false,
            false,
            image(Some([0, 0]), 0),
        ),
        (
            "im2col load before its lower corner",
            false,
            true,
            image(Some([1, 0]), 0),
        ),
        (
            "im2col load past its upper corner",
            false,
            true,
            image(Some([0, -1]), 3),
        ),
        (
            "im2col store with a negative lower corner",
            true,
            true,
            image(Some([-1, 0]), 0),
        ),
        (
            "im2col store with a positive upper corner",
            true,
            true,
            image(Some([0, 1]), 0),
        ),
    ] {
        add(name, copy(3, is_store, is_im2col), case);
    }
    let patterns = [
        "add {u8,u16,s64}",
        "min {f32,f64}",
        "inc {s32,u64}",
        "xor {u16,s64,f32}",
    ];
    for pair in patterns.into_iter().flat_map(expand) {
        let (operator, ty) = operator_and_type(&pair);
        let body = reduction(2, operator, "tile");
        add(&format!("tensor {pair}"), body, Case::row(ty, 16));
    }
    forms
}
