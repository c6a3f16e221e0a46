//! A test's arguments, once they have been parsed.

use proc_macro2::{Ident, Span, TokenStream};
use syn::{Expr, LitStr};

use crate::declare::function::{Parameter, ParameterKind};
use crate::declare::value::AxisRow;
use crate::policy::PolicyArgs;

/// Which kind of test the arguments were written on.
#[derive(Clone, Copy, PartialEq)]
pub enum TestKind {
    Plain,
    Typed,
    /// A `#[gpu_test]` in a typed suite.
    Suite,
}

/// Parameters that vary together, and the rows that they take.
pub struct Axis {
    /// Indices into [`Args::parameters`].
    pub parameters: Vec<usize>,
    pub rows: Vec<AxisRow>,
    pub span: Span,
}

/// A parameter that takes many values within each case.
pub struct Sweep {
    /// An index into [`Args::parameters`].
    pub parameter: usize,
    pub values: Expr,
    pub step: Option<Expr>,
    pub always: Option<Expr>,
}

pub struct Args {
    pub parameters: Vec<Parameter>,
    pub axes: Vec<Axis>,
    pub sweeps: Vec<Sweep>,
    pub options: Options,
    /// In a suite, the type parameter that an instantiation fills. Its axis is the first.
    pub suite_parameter: Option<usize>,
}

impl Args {
    /// The axis that fills `parameter`, and the parameter's place in that axis's rows.
    pub fn place(&self, parameter: usize) -> Option<(usize, usize)> {
        self.axes.iter().enumerate().find_map(|(index, axis)| {
            Some((
                index,
                axis.parameters
                    .iter()
                    .position(|filled| *filled == parameter)?,
            ))
        })
    }

    /// The place among the sweeps of the one that fills `parameter`.
    pub fn sweep_of(&self, parameter: usize) -> Option<usize> {
        self.sweeps
            .iter()
            .position(|sweep| sweep.parameter == parameter)
    }

    /// The parameter that `simulate` fills.
    pub fn target(&self) -> Option<usize> {
        let mut parameters = self.parameters.iter();
        parameters.position(|parameter| matches!(parameter.kind, ParameterKind::Target))
    }

    pub(super) fn is_filled(&self, parameter: usize) -> bool {
        self.place(parameter).is_some() || self.sweep_of(parameter).is_some()
    }

    pub(super) fn parameter(&self, name: &Ident) -> Option<usize> {
        let exact = self
            .parameters
            .iter()
            .position(|parameter| parameter.is_called(name) && parameter.name == *name);
        exact.or_else(|| {
            self.parameters
                .iter()
                .position(|parameter| parameter.is_called(name))
        })
    }

    pub(super) fn unfilled(&self) -> impl Iterator<Item = (usize, &Parameter)> {
        let parameters = self.parameters.iter().enumerate();
        parameters.filter(|(index, parameter)| {
            !matches!(parameter.kind, ParameterKind::Gpu) && !self.is_filled(*index)
        })
    }
}

#[derive(Default)]
pub struct Options {
    pub marks: Vec<Mark>,
    pub policy: PolicyArgs,
    pub heap_bytes: Option<TokenStream>,
    pub stack_bytes: Option<TokenStream>,
    pub max_steps: Option<TokenStream>,
    /// An expression of type `Duration`.
    pub timeout: Option<TokenStream>,
    pub min_sm: Option<TokenStream>,
    /// What follows `sm_` in the value of `arch`.
    pub arch: Option<String>,
    pub requires_gpu: bool,
    /// The word `trials`, and its value.
    pub trials: Option<(Ident, TokenStream)>,
}

/// An `ignore(..)` or a `known_issue(..)`.
pub struct Mark {
    pub effect: Effect,
    /// A case is marked if, for each of these, it has one of the rows.
    pub selectors: Vec<Axis>,
    pub why: LitStr,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Ignore,
    KnownIssue(Option<IssueDevice>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum IssueDevice {
    Sim,
    Gpu,
}
