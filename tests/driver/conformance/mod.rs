//! The simulator's driver answers as NVIDIA's does.
//!
//! A scenario makes valid and invalid calls, and writes down each status and the data that came
//! back. Its transcript must be the one in `record/`, which a GPU gave. `make conformance-record`
//! writes those.

#[macro_use]
mod call;
mod contexts;
mod graphs;
mod hopper;
mod kernels;
mod libraries;
mod memory;
mod runtime;
mod streams;

use std::path::PathBuf;

use gputest::Gpu;

use crate::child;

/// Set for the process that runs a scenario. Many scenarios change the state of a whole process.
const IS_CHILD: &str = "DRIVER_SCENARIO";

macro_rules! scenarios {
    ($($module:ident: $($name:ident),+;)+) => {
        const SCENARIOS: &[&str] = &[$($(stringify!($name)),+),+];
        $($(
            #[test]
            fn $name() {
                replay(stringify!($name), $module::$name);
            }
        )+)+
    };
}

scenarios! {
    contexts: before_init, without_a_context, devices, primary_context, own_contexts, limits, error_names;
    memory: allocation, copies, memsets, copies_in_2d, pinned_memory, managed_memory, pools, pointers;
    kernels: modules, globals, launches, shared_memory, occupancy;
    hopper: hopper_tiled_maps, hopper_im2col_maps, hopper_clusters, hopper_cluster_occupancy, hopper_kernels;
    streams: streams, events, host_functions;
    graphs: capture, capture_across_streams, broken_captures, captured_allocations;
    libraries: blas_handles, blas_products, blas_mixed_types, blas_vectors, random_numbers;
    runtime: runtime_devices, runtime_properties, runtime_errors, runtime_memory, runtime_copies, runtime_symbols;
    runtime: runtime_managed_variables, runtime_launches, runtime_functions, runtime_streams, runtime_graphs;
    runtime: runtime_entry_points, hopper_runtime;
}

fn record_of(scenario: &str) -> PathBuf {
    PathBuf::from(format!("tests/driver/conformance/record/{scenario}.txt"))
}

fn transcript(scenario: &str) -> String {
    let mut command = child::own_tests(&format!("conformance::{scenario}"));
    // Left to choose for itself, the process would start the driver before the scenario does.
    let gpu = Gpu::new();
    let device = match (scenario.starts_with("hopper"), gpu.is_simulator()) {
        (true, is_simulator) if is_simulator || gpu.sm() != 90 => "sim:90",
        (false, true) => "sim",
        _ => "gpu",
    };
    command.env("GPUTEST_DEVICE", device);
    command.args(["--exact", "--nocapture"]).env(IS_CHILD, "1");
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let lines = printed
        .lines()
        .filter_map(|line| line.strip_prefix(call::MARK));
    let mut text: String = lines.flat_map(|line| [line, "\n"]).collect();
    if !output.status.success() {
        text += &format!(
            "{}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
    }
    text
}

fn replay(scenario: &str, run: fn()) {
    if std::env::var_os(IS_CHILD).is_some() {
        run();
        // Some invalid calls are findings too, which `faults` is about.
        drop(gputest::take_findings());
        return;
    }
    let record = std::fs::read_to_string(record_of(scenario)).unwrap();
    let ours = transcript(scenario);
    let differences: String = (record.lines().zip(ours.lines()))
        .filter(|(recorded, ours)| recorded != ours)
        .map(|(recorded, ours)| format!("recorded: {recorded}\n    here: {ours}\n"))
        .collect();
    assert!(differences.is_empty(), "\n{differences}");
    assert_eq!(ours.lines().count(), record.lines().count(), "{ours}");
}

#[test]
#[ignore = "rewrites the record, on a GPU"]
fn record() {
    assert!(!Gpu::new().is_simulator(), "only a GPU makes the record");
    for scenario in SCENARIOS {
        std::fs::write(record_of(scenario), transcript(scenario)).unwrap();
    }
}
