//! From the layout options of a check to a layout that fits both sides.

use gputest_loops::bytes::transposed;
use gputest_loops::layout::{Arrangement, Extents, Layout, Strides};

use super::operand::{Piece, Side, Sides};
use crate::base::error::{Error, Result};

/// The layout options of a check, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct LayoutOptions {
    pub m: Option<i128>,
    pub n: Option<i128>,
    pub ld: Option<i128>,
    pub stride: Option<i128>,
    pub batch: Option<i128>,
    pub shape: Option<Vec<i128>>,
    pub row_major: bool,
    pub any_padding: bool,
}

/// All of each side. A list is a batch of vectors.
pub(super) fn flat(sides: &Sides) -> Result<Layout> {
    sides.require_one_shape()?;
    let len = sides.actual.len();
    let expected_len = sides.expected.len();
    if len != expected_len {
        let [in_shape, in_expected_shape] = [&sides.actual, &sides.expected].map(|side| {
            let shape = side.pieces.shape.as_ref();
            shape
                .map(|shape| format!(" in the shape {shape:?}"))
                .unwrap_or_default()
        });
        return Err(Error::invalid_check(format!(
            "the lengths differ: actual has {len} elements{in_shape}, and expected has {expected_len}{in_expected_shape}"
        )));
    }
    if len == 0 {
        return Err(Error::invalid_check(
            "both sides are empty, so there is nothing to compare; a check macro passes them if \
             it is given `allow_empty`",
        ));
    }
    let batch = listed_batches(sides)?.unwrap_or(1);
    for side in [&sides.actual, &sides.expected]
        .into_iter()
        .filter(|side| side.pieces.is_list)
    {
        if let Some(odd) = side.lens().find(|&odd| odd * batch != len) {
            return Err(Error::invalid_check(format!(
                "the lengths in a batch differ: {batch} buffers hold {len} elements, and one of \
                 them has {odd}"
            )));
        }
    }
    let extents = Extents {
        inner: len / batch,
        outer: 1,
        batch,
    };
    Ok(Layout {
        extents,
        actual: extents.packed(),
        expected: extents.packed(),
        arrangement: Arrangement::Flat,
    })
}

/// The layout that `options` describe. It may have an extent of zero.
pub(super) fn from_options(options: &LayoutOptions, sides: &mut Sides) -> Result<Layout> {
    let has_a_list = sides.actual.pieces.is_list || sides.expected.pieces.is_list;
    sides.require_one_shape()?;
    match (&options.shape, count("m", options.m)?, sides.shape()) {
        (Some(shape), _, own) => {
            let extents = shape.iter().map(|&extent| extent_of("shape", extent));
            let shape: Vec<_> = extents.collect::<Result<_>>()?;
            // Beside a list, an array has the batch too.
            match own.filter(|own| own.get(usize::from(has_a_list)..) != Some(&shape)) {
                Some(own) => Err(Error::invalid_check(format!(
                    "the shapes differ: `shape` is {shape:?}, and the array is {own:?}"
                ))),
                None => tensor(shape, sides),
            }
        }
        (None, Some(m), _) => {
            if let Some(n) = count("n", options.n)? {
                for side in [&mut sides.actual, &mut sides.expected] {
                    lay_out_as_matrices(side, [m, n], options.row_major)?;
                }
            }
            matrix(m, options, sides)
        }
        (None, None, Some(own @ [_, _, ..])) if !has_a_list => tensor(own.to_vec(), sides),
        (None, None, _) => flat(sides),
    }
}

/// Puts an array's elements in the order that a check of matrices reads them in. So its rows and
/// columns are those of the check, however the other side is stored.
fn lay_out_as_matrices(side: &mut Side, [m, n]: [usize; 2], row_major: bool) -> Result<()> {
    let (Some(shape @ [_, _, ..]), [Piece::Host(bytes)]) =
        (side.pieces.shape.as_deref(), &mut side.pieces.items[..])
    else {
        return Ok(());
    };
    if !shape.ends_with(&[m, n]) {
        return Err(Error::invalid_check(format!(
            "the shapes differ: `m` and `n` are [{m}, {n}], and the array is {shape:?}"
        )));
    }
    if !row_major {
        *bytes = transposed(bytes, side.kind.size(), [m, n]).into();
    }
    Ok(())
}

fn tensor(shape: Vec<usize>, sides: &Sides) -> Result<Layout> {
    if shape.contains(&0) && sides.are_empty() {
        return Ok(empty(Extents::line(0), Arrangement::Flat));
    }
    let Layout { extents, .. } = flat(sides)?;
    let len = shape
        .iter()
        .fold(1usize, |len, &extent| len.saturating_mul(extent));
    if len != extents.inner {
        let verb = if len > extents.inner {
            "overruns"
        } else {
            "does not fill"
        };
        return Err(Error::invalid_check(format!(
            "the shape {shape:?} {verb} its buffer: it has {len} elements, and the buffer's \
             length is {}",
            extents.inner
        )));
    }
    let inner = shape.last().copied().unwrap_or(1);
    let extents = Extents {
        inner,
        outer: len / inner,
        batch: extents.batch,
    };
    Ok(Layout {
        extents,
        actual: extents.packed(),
        expected: extents.packed(),
        arrangement: Arrangement::Tensor(shape),
    })
}

fn matrix(m: usize, options: &LayoutOptions, sides: &Sides) -> Result<Layout> {
    let n = count("n", options.n)?.unwrap_or(1);
    let stated = count("batch", options.batch)?;
    let ld = count("ld", options.ld)?;
    let stride = count("stride", options.stride)?;
    let (inner, outer, leading) = if options.row_major {
        (n, m, "n")
    } else {
        (m, n, "m")
    };
    // Without `n` there is a vector, whichever way it lies.
    let arrangement = if options.n.is_some() {
        Arrangement::Matrix {
            row_major: options.row_major,
        }
    } else {
        Arrangement::Flat
    };
    if stated == Some(0) {
        return Ok(empty(Extents::line(0), Arrangement::Flat));
    }
    if m == 0 || n == 0 {
        let extents = Extents {
            inner,
            outer,
            batch: stated.unwrap_or(1),
        };
        return Ok(empty(extents, arrangement));
    }
    let batch = match (listed_batches(sides)?, stated) {
        (Some(listed), Some(stated)) if listed != stated => {
            return Err(Error::invalid_check(format!(
                "`batch` is {stated}, but the list has {listed} buffers"
            )));
        }
        (Some(0), _) => {
            return Err(Error::invalid_check(
                "the list of buffers is empty, so there is nothing to compare",
            ));
        }
        (listed, stated) => listed.or(stated).unwrap_or(1),
    };
    let extents = Extents {
        inner,
        outer,
        batch,
    };
    let ld = ld.unwrap_or(inner);
    if ld < inner {
        return Err(Error::invalid_check(format!(
            "`ld` is {ld}, which is below the leading extent, `{leading}` = {inner}"
        )));
    }
    let actual = Strides {
        ld,
        stride: stride.unwrap_or(ld.saturating_mul(outer)),
    };
    fits("actual", &sides.actual, extents, actual)?;
    if !sides.actual.pieces.is_list && overlaps(extents, actual) {
        return Err(Error::invalid_check(format!(
            "the batches overlap, because `stride` is only {}",
            actual.stride
        )));
    }
    let expected = expected_strides(sides, extents, actual)?;
    Ok(Layout {
        extents,
        actual,
        expected,
        arrangement,
    })
}

/// A layout with an extent of zero, which leaves all of a buffer as padding.
fn empty(extents: Extents, arrangement: Arrangement) -> Layout {
    Layout {
        extents,
        actual: extents.packed(),
        expected: extents.packed(),
        arrangement,
    }
}

pub(super) fn extent_of(name: &str, value: i128) -> Result<usize> {
    usize::try_from(value)
        .map_err(|_| Error::invalid_check(format!("`{name}` is {value}, and cannot be negative")))
}

fn count(name: &str, value: Option<i128>) -> Result<Option<usize>> {
    value.map(|value| extent_of(name, value)).transpose()
}

/// The number of batches, if a side is a list.
fn listed_batches(sides: &Sides) -> Result<Option<usize>> {
    let listed = |side: &Side| side.pieces.is_list.then_some(side.pieces.items.len());
    match (listed(&sides.actual), listed(&sides.expected)) {
        (Some(actual), Some(expected)) if actual != expected => Err(Error::invalid_check(format!(
            "the lengths of the lists differ: actual has {actual} buffers, and expected \
             has {expected}"
        ))),
        (actual, expected) => Ok(actual.or(expected)),
    }
}

/// The part of the layout that one piece of `side` holds.
pub(super) fn per_piece(side: &Side, extents: Extents) -> Extents {
    if side.pieces.is_list {
        extents.one_batch()
    } else {
        extents
    }
}

fn fits(name: &str, side: &Side, extents: Extents, strides: Strides) -> Result<()> {
    let needed = per_piece(side, extents).footprint(strides);
    match side.lens().find(|&len| len < needed) {
        Some(len) => Err(Error::invalid_check(format!(
            "the layout overruns its buffer: it needs {needed} elements, and the length of \
             {name} is {len}"
        ))),
        None => Ok(()),
    }
}

/// Whether the lines of the batches take turns in memory, rather than each batch following the
/// last.
pub(super) fn interleaves(extents: Extents, strides: Strides) -> bool {
    extents.batch > 1 && strides.stride < extents.one_batch().footprint(strides)
}

fn overlaps(extents: Extents, strides: Strides) -> bool {
    let turn = Extents {
        outer: 1,
        ..extents
    }
    .footprint(strides);
    interleaves(extents, strides) && (strides.stride < extents.inner || strides.ld < turn)
}

/// The expected side is laid out as the actual one is, or packed. Its length tells which.
fn expected_strides(
    Sides {
        actual, expected, ..
    }: &Sides,
    extents: Extents,
    strides: Strides,
) -> Result<Strides> {
    let held = per_piece(expected, extents);
    let padded = strides.ld.saturating_mul(held.outer);
    let padded = if expected.pieces.is_list {
        padded
    } else {
        padded.max(strides.stride.saturating_mul(held.batch))
    };
    if actual.pieces.is_list == expected.pieces.is_list && actual.lens().eq(expected.lens()) {
        return Ok(strides);
    }
    if expected.lens().all(|len| len == held.len()) {
        return Ok(extents.packed());
    }
    let alike = held.footprint(strides)..=padded;
    match expected.lens().find(|len| !alike.contains(len)) {
        None => Ok(strides),
        Some(len) => Err(Error::invalid_check(format!(
            "the lengths differ: expected has {len} elements, but needs {} if it is packed, or \
             {} in the same layout",
            held.len(),
            alike.start()
        ))),
    }
}
