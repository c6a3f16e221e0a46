//! What a row of the table is about.

use std::error::Error;

use gputest::FindingKind::{Deadlock, DivergentBarrier, MissingLane, StackOverflow, StepBudget};
use gputest::prelude::*;

use crate::cases::{CASES, Case};
use crate::faults::{FAULTS, Fault};
use crate::{bare, pipeline};

#[derive(Clone, Copy)]
pub enum Subject {
    Faulty(&'static Case),
    Twin(&'static Case),
    FaultyPipeline(&'static Fault),
    Pipeline,
}

impl Subject {
    pub fn all() -> Vec<Self> {
        let cases = CASES
            .iter()
            .flat_map(|case| [Self::Faulty(case), Self::Twin(case)]);
        let pipelines = FAULTS.iter().map(Self::FaultyPipeline);
        cases.chain(pipelines).chain([Self::Pipeline]).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Faulty(case) | Self::Twin(case) => case.kernel,
            Self::FaultyPipeline(fault) => fault.name,
            Self::Pipeline => "None",
        }
    }

    pub fn could_hang(self) -> bool {
        match self {
            Self::Faulty(case) => matches!(
                case.kind,
                Deadlock | StepBudget | DivergentBarrier | MissingLane | StackOverflow
            ),
            Self::FaultyPipeline(fault) => fault.could_hang,
            Self::Twin(_) | Self::Pipeline => false,
        }
    }

    pub fn run(self, gpu: &Gpu) -> Result<(), gputest::Error> {
        match self {
            Self::Faulty(case) => case.run(gpu, true),
            Self::Twin(case) => case.run(gpu, false),
            _ => pipeline::run(gpu, self.pipeline_source(), pipeline::RAGGED),
        }
    }

    pub fn run_bare(self) -> Result<(), Box<dyn Error>> {
        match self {
            Self::Faulty(case) => bare::run_case(case, true),
            Self::Twin(case) => bare::run_case(case, false),
            _ => bare::run_pipeline(self.pipeline_source()),
        }
    }

    /// Only a test can say `arch = sm_90a`.
    fn pipeline_source(self) -> Source {
        pipeline::source(self.name()).option("-arch=compute_90a")
    }
}
