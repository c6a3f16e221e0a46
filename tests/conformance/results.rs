//! Running forms on a device, and what is known about their results.

use std::collections::HashMap;
use std::rc::Rc;

use gputest::prelude::*;

use crate::form::{Form, SCRATCH_BYTES, module};
use crate::operands::{CASES, Cases, GROUPS, Kind, generate};

/// What a device gave for each case of a form.
pub struct Results<'a> {
    pub form: &'a Form,
    pub cases: Rc<Cases>,
    /// Result `k` of case `i` is at `k * CASES + i`.
    pub outputs: Vec<u64>,
}

/// Runs each form in turn.
pub fn run<'a>(gpu: &'a Gpu, forms: &'a [Form]) -> impl Iterator<Item = Results<'a>> {
    let kernels = gpu.compile(Source::ptx(module(forms)));
    let mut shared: HashMap<&[Kind], (Rc<Cases>, Buffer<u64>)> = HashMap::new();
    forms.iter().enumerate().map(move |(index, form)| {
        let (cases, inputs) = shared.entry(&form.inputs).or_insert_with(|| {
            let cases = generate(&form.inputs);
            let inputs = gpu.upload(&cases.inputs);
            (Rc::new(cases), inputs)
        });
        let mut outputs = gpu.zeros::<u64>(form.outputs.len() * CASES);
        let mut scratch = gpu.output::<u8>(CASES / 32 * SCRATCH_BYTES);
        try_launch!(kernels, {format!("form_{index}")}<<<form.team.grid(), form.team.threads()>>>(&*inputs, &mut outputs, &mut scratch))
            .unwrap_or_else(|error| panic!("{}: {error}", form.name));
        Results { form, cases: cases.clone(), outputs: outputs.to_vec() }
    })
}

impl Results<'_> {
    /// A digest of the results in each of [`GROUPS`].
    pub fn digests(&self) -> [u32; GROUPS.len()] {
        let mut states = [0u64; GROUPS.len()];
        for (index, &output) in self.outputs.iter().enumerate() {
            let state = &mut states[self.cases.groups[index % CASES]];
            *state = (*state ^ output ^ index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            *state ^= *state >> 32;
        }
        states.map(|state| state as u32)
    }

    fn column(values: &[u64], case: usize) -> Vec<u64> {
        values.iter().skip(case).step_by(CASES).copied().collect()
    }

    pub fn outputs_of(&self, case: usize) -> Vec<u64> {
        Self::column(&self.outputs, case)
    }

    /// `case 7: [3f800000, 1] gives [3f800000]`
    pub fn describe(&self, case: usize) -> String {
        format!(
            "case {case}: {:x?} gives {:x?}",
            Self::column(&self.cases.inputs, case),
            self.outputs_of(case)
        )
    }

    /// A complaint, if an approximate form is further out than the ISA allows.
    pub fn beyond_bound(&self) -> Option<String> {
        let (Some(bound), Kind::Float(format, count)) = (self.form.bound, self.form.outputs[0])
        else {
            return None;
        };
        let (first, last) = (
            &self.cases.inputs[..CASES],
            &self.cases.inputs[self.cases.inputs.len() - CASES..],
        );
        let case = (0..CASES).find(|&case| {
            let mut shifts = (0..count).map(|index| index * format.bits());
            !shifts.all(|by| {
                bound.allows(
                    format,
                    first[case] >> by,
                    last[case] >> by,
                    self.outputs[case] >> by,
                )
            })
        })?;
        Some(format!(
            "{} is beyond the ISA's bound in {}",
            self.form.name,
            self.describe(case)
        ))
    }
}
