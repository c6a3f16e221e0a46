//! The product of a test's axes.

use proc_macro2::Ident;
use quote::format_ident;
use syn::Error;

use super::args::{Args, Axis, Mark};
use super::errors::fail_with_all;
use super::function::ParameterKind;
use super::value::{self, AxisRow, Value};

/// More than this is almost surely a mistake, and would take minutes to compile.
const LIMIT: usize = 4096;

/// One row of each axis. The last axis varies fastest.
pub struct Case {
    rows: Vec<usize>,
}

impl Case {
    pub fn value<'a>(&self, args: &'a Args, parameter: usize) -> Option<&'a Value> {
        let (axis, column) = args.place(parameter)?;
        Some(&args.axes[axis].rows[self.rows[axis]][column])
    }

    pub fn marks<'a>(&self, args: &'a Args) -> impl Iterator<Item = &'a Mark> {
        args.options.marks.iter().filter(|mark| {
            mark.selectors
                .iter()
                .all(|selector| self.meets(args, selector, None))
        })
    }

    /// Whether this case has one of the selector's rows, leaving the parameter `except` aside.
    fn meets(&self, args: &Args, selector: &Axis, except: Option<usize>) -> bool {
        let has = |(&parameter, wanted): (&usize, &Value)| {
            Some(parameter) == except
                || self
                    .value(args, parameter)
                    .is_some_and(|value| value.label == wanted.label)
        };
        selector
            .rows
            .iter()
            .any(|row| selector.parameters.iter().zip(row).all(has))
    }
}

pub fn enumerate(args: &Args) -> syn::Result<Vec<Case>> {
    fail_with_all(
        args.axes
            .iter()
            .filter_map(|axis| value::distinct(&axis.rows, |row| label(args, axis, row)).err()),
    )?;
    let count = args.axes.iter().fold(1_u128, |count, axis| {
        count.saturating_mul(axis.rows.len() as u128)
    });
    if let Some(longest) = args
        .axes
        .iter()
        .max_by_key(|axis| axis.rows.len())
        .filter(|_| count > LIMIT as u128)
    {
        let lengths: Vec<String> = args
            .axes
            .iter()
            .map(|axis| axis.rows.len().to_string())
            .collect();
        let message = format!(
            "these axes make {count} cases ({}), and the limit is {LIMIT}: shorten a list, \
             choose combinations with `(a, b) = [..]`, or loop inside the test",
            lengths.join(" × ")
        );
        return Err(Error::new(longest.span, message));
    }
    let cases = args
        .axes
        .iter()
        .fold(vec![Case { rows: Vec::new() }], |cases, axis| {
            let longer = |case: &Case, row| Case {
                rows: [case.rows.as_slice(), &[row]].concat(),
            };
            cases
                .iter()
                .flat_map(|case| (0..axis.rows.len()).map(move |row| longer(case, row)))
                .collect()
        });
    fail_with_all(
        args.options
            .marks
            .iter()
            .filter_map(|mark| selects_something(args, mark, &cases).err()),
    )?;
    Ok(cases)
}

/// Refuses a mark that has outlived its case. A suite's marks may name types that an instantiation
/// leaves out.
fn selects_something(args: &Args, mark: &Mark, cases: &[Case]) -> syn::Result<()> {
    let meets = |case: &Case, selector: &Axis| case.meets(args, selector, args.suite_parameter);
    let unmet = mark
        .selectors
        .iter()
        .find(|selector| !cases.iter().any(|case| meets(case, selector)));
    if let Some((selector, row)) =
        unmet.and_then(|selector| Some((selector, selector.rows.first()?)))
    {
        let message = format!(
            "no case is `{}`: add it to the axis, or remove it here",
            label(args, selector, row)
        );
        return Err(Error::new_spanned(value::source(row), message));
    }
    if !cases
        .iter()
        .any(|case| mark.selectors.iter().all(|selector| meets(case, selector)))
    {
        return Err(Error::new(
            mark.span,
            "no case has all of these values together: name fewer, or remove this",
        ));
    }
    Ok(())
}

/// `f16` for a type, `sm_75` for a target, `n_31` for a value, and `m_1_n_7` for a combination.
fn label(args: &Args, axis: &Axis, row: &AxisRow) -> String {
    let part = |(&parameter, value): (&usize, &Value)| match &args.parameters[parameter] {
        parameter if parameter.is_type() || matches!(parameter.kind, ParameterKind::Target) => {
            value.label.clone()
        }
        parameter => format!("{}_{}", parameter.label(), value.label),
    };
    axis.parameters
        .iter()
        .zip(row)
        .map(part)
        .collect::<Vec<_>>()
        .join("_")
}

/// The name of the module or function for each row of `axis`.
pub fn names(args: &Args, axis: &Axis) -> Vec<Ident> {
    let name = |row| {
        let label = label(args, axis, row);
        // A label such as `fn`, or one that starts with a digit.
        syn::parse_str::<Ident>(&label)
            .map_or_else(|_| format_ident!("_{label}"), |_| format_ident!("{label}"))
    };
    axis.rows.iter().map(name).collect()
}
