//! Holds the simulator to a record of what a GPU computes, one instruction at a time.

mod bound;
mod copies;
mod form;
mod forms;
mod operands;
mod record;
mod results;

use std::process::Command;

use gputest::prelude::*;

use crate::bound::Bound;
use crate::form::{Form, custom, plain};
use crate::forms::{FAMILIES, Family};
use crate::operands::CASES;
use crate::record::Record;
use crate::results::{Results, run};

fn is_held_to_bits(form: &Form) -> bool {
    form.bound.is_none_or(|bound| bound.is_modelled)
}

fn complaints(record: &Record, forms: &[Form]) -> Vec<String> {
    let simulator = Gpu::simulator();
    let judge = |results: Results| {
        results.beyond_bound().or_else(|| {
            record
                .difference(&results)
                .filter(|_| is_held_to_bits(results.form))
        })
    };
    run(&simulator, forms).filter_map(judge).collect()
}

fn replay(family: Family) {
    let (record, forms) = (Record::read(family.name), (family.forms)());
    let complaints = complaints(&record, &forms);
    assert!(
        complaints.is_empty(),
        "{} of {} forms do not conform:\n{}\nOn a GPU, `make conformance-record` lists the very operands that differ.",
        complaints.len(),
        forms.len(),
        complaints.join("\n"),
    );
    assert_eq!(
        record.forms(),
        forms.len(),
        "the record has forms that are no longer tried"
    );
}

/// The first few cases in which two devices differ.
fn disagreement(hardware: &Results, simulated: &Results) -> Option<String> {
    if hardware.outputs == simulated.outputs || !is_held_to_bits(hardware.form) {
        return None;
    }
    let cases: Vec<usize> = (0..CASES)
        .filter(|&case| hardware.outputs_of(case) != simulated.outputs_of(case))
        .collect();
    let examples = cases.iter().take(4).map(|&case| {
        format!(
            "\n    {} on the GPU, but {:x?} on the simulator",
            hardware.describe(case),
            simulated.outputs_of(case)
        )
    });
    Some(format!(
        "{} differs in {} cases:{}",
        hardware.form.name,
        cases.len(),
        examples.collect::<String>()
    ))
}

/// The driver assembles the PTX, so its CUDA version is the toolkit's.
fn driver_versions() -> String {
    let output = Command::new("nvidia-smi")
        .arg("--version")
        .output()
        .expect("nvidia-smi runs");
    let text = String::from_utf8_lossy(&output.stdout).to_lowercase();
    let version = |of: &str| {
        text.lines()
            .find(|line| line.starts_with(of))?
            .split(':')
            .nth(1)
            .map(str::trim)
    };
    format!(
        "driver {}, CUDA {}",
        version("driver").unwrap(),
        version("cuda").unwrap()
    )
}

#[gpu_test(min_sm = 90)]
#[ignore = "rewrites the record, on a GPU: make conformance-record"]
fn record(gpu: &Gpu) {
    assert!(!gpu.is_simulator(), "a record must come from a GPU");
    let (made_by, simulator) = (format!("{gpu}, {}", driver_versions()), Gpu::simulator());
    let mut complaints = Vec::new();
    for family in FAMILIES {
        let (forms, mut lines) = ((family.forms)(), String::new());
        for (hardware, simulated) in run(gpu, &forms).zip(run(&simulator, &forms)) {
            lines += &record::line(&hardware);
            complaints.extend(disagreement(&hardware, &simulated));
            if let Some(excess) = hardware.beyond_bound() {
                println!("on the GPU itself, {excess}");
            }
        }
        record::write(family.name, &made_by, &lines);
    }
    assert!(
        complaints.is_empty(),
        "the record is written, but:\n{}",
        complaints.join("\n")
    );
}

#[gpu_test(min_sm = 90)]
fn a_wrong_rounding_mode_is_caught() {
    let forms = custom("add.rn.f32", "T < T T", "add.rz.f32 OUT, IN;");
    let [complaint] = &complaints(&Record::read("float"), &forms)[..] else {
        panic!("one form is wrong")
    };
    assert!(
        complaint.contains("add.rn.f32 differs") && complaint.contains("random values"),
        "{complaint}"
    );
    assert!(!complaint.contains("NaN"), "{complaint}");
}

#[gpu_test(min_sm = 90)]
fn any_one_wrong_bit_is_caught() {
    let (simulator, record, forms) = (
        Gpu::simulator(),
        Record::read("float"),
        plain("mul.f64", "T < T T"),
    );
    let mut results = run(&simulator, &forms).next().unwrap();
    assert_eq!(record.difference(&results), None);
    for bit in 0..64 {
        let case = CASES - 1 - 65 * bit;
        results.outputs[case] ^= 1 << bit;
        assert!(
            record.difference(&results).is_some(),
            "bit {bit} of case {case}"
        );
        results.outputs[case] ^= 1 << bit;
    }
}

#[gpu_test(min_sm = 90)]
fn an_approximation_beyond_its_bound_is_caught() {
    let mut forms = custom(
        "tanh.approx.f32",
        "T < T",
        "OP o0, i0; mul.f32 o0, o0, 1.0006;",
    );
    forms[0].bound = Some(Bound::of("tanh.approx.f32"));
    let [complaint] = &complaints(&Record::read("approximate"), &forms)[..] else {
        panic!("one form is wrong")
    };
    assert!(complaint.contains("beyond the ISA's bound"), "{complaint}");
}
