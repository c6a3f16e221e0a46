//! Tests of the library as it ships. They run on a GPU if there is one, and else on the simulator.

use gputest::prelude::*;
use gputest::{ErrorKind, FindingKind};
use static_library::{scale, scale_whole_blocks};

gputest::simulate_cuda!();

#[test]
fn every_value_is_scaled() {
    for n in [0, 1, 128, 1000] {
        let mut values: Vec<f32> = (0..n).map(|i| i as f32).collect();
        scale(&mut values, 3.0).unwrap();
        let tripled: Vec<f32> = (0..n).map(|i| (3 * i) as f32).collect();
        assert_eq!(values, tripled);
    }
}

// Only the simulator sees this fault, so the test asks for it.
#[gpu_test(simulate(sm_80))]
fn a_launcher_that_rounds_its_count_up_overruns_its_memory() {
    assert!(scale_whole_blocks(&mut [1.0; 100], 3.0).is_err());

    let findings = gputest::take_findings();
    assert_eq!(findings.len(), 1);
    assert_eq!(
        findings[0].kind(),
        ErrorKind::Fault(FindingKind::OutOfBounds)
    );
    let report = findings[0].to_string();
    assert!(report.contains("kernels/scale.cu:5"), "{report}");
}
