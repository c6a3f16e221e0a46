//! Whether a Rust struct has the fields of the C++ struct that it is passed for. Only what is
//! surely wrong is refused, so padding, raw bytes and another sign all pass.

use gputest_loops::Dtype;

use crate::data::element::{Field, Shape};
use crate::gpu::module::CppField;

/// Describes the first field that disagrees. `callee` is the noun for what takes the C++ struct.
pub(super) fn disagreement(rust: &[Field], cpp: &[CppField], callee: &str) -> Option<String> {
    rust.iter().find_map(|field| {
        let end = field.offset + field.size;
        let overlaps =
            |other: &&CppField| other.offset < end && field.offset < other.offset + other.size;
        let other = cpp
            .iter()
            .filter(overlaps)
            .find(|other| clashes(field, other, rust))?;
        Some(format!(
            "its field `{}` is `{}`, at byte {}, where the {callee}'s has `{}` at byte {}",
            field.path,
            describe(field.shape),
            field.offset,
            other.text,
            other.offset
        ))
    })
}

/// Whether two fields that overlap cannot stand for each other. `all` are the Rust struct's.
fn clashes(field: &Field, other: &CppField, all: &[Field]) -> bool {
    let is_within = |part: &&Field| {
        part.offset >= other.offset && part.offset + part.size <= other.offset + other.size
    };
    let is_given_in_parts = all
        .iter()
        .filter(is_within)
        .map(|part| part.size)
        .sum::<usize>()
        == other.size;
    let starts_together = field.offset == other.offset;
    let is_pointer = other.parsed.is_pointer();
    let number = other.parsed.number().filter(|_| !is_pointer);
    match (field.shape, field.shape.dtype()) {
        (Shape::Pointer(pointee), _) if is_pointer => {
            let pointees = pointee.dtype().zip(other.parsed.pointee_number());
            !starts_together || pointees.is_some_and(|(rust, cpp)| formats_clash(rust, cpp))
        }
        (Shape::Pointer(_), _) => {
            number.is_some_and(|cpp| cpp.is_float() || (2..8).contains(&cpp.size()))
        }
        (_, Some(rust)) if is_pointer => rust.is_float() || rust.size() == 4,
        (_, Some(rust)) => number.is_some_and(|cpp| {
            // An integer may be wider than its counterpart if padding follows that, or if it packs
            // small ones. It may be narrower if others make up the rest.
            let cuts_integer = rust.size() >= 4
                && cpp.size() >= 4
                && (!starts_together || rust.size() < cpp.size());
            formats_clash(rust, cpp) || !rust.is_float() && cuts_integer && !is_given_in_parts
        }),
        _ => false,
    }
}

/// Bytes stand for anything, and an integer may hold the bits of narrow floats.
fn formats_clash(rust: Dtype, cpp: Dtype) -> bool {
    let is_byte = |dtype| matches!(dtype, Dtype::I8 | Dtype::U8);
    match (rust.is_float(), cpp.is_float()) {
        _ if is_byte(rust) || is_byte(cpp) => false,
        (true, true) => rust != cpp,
        (true, false) => rust.size() >= 4,
        (false, true) => cpp.size() >= 4,
        (false, false) => false,
    }
}

fn describe(shape: Shape) -> String {
    match shape {
        Shape::Element(dtype) => dtype.name().to_owned(),
        Shape::Complex(dtype) => format!("Complex<{}>", dtype.name()),
        Shape::Bool => "bool".to_owned(),
        Shape::Array(item, len) => format!("[{}; {len}]", describe(*item)),
        Shape::Pointer(pointee) => format!("DevicePtr<{}>", describe(*pointee)),
        Shape::Struct => "_".to_owned(),
    }
}
