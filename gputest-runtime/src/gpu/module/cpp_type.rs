//! The C++ type of a kernel's parameter, and which Rust values it can take. Only what is surely
//! wrong is refused.

use gputest_loops::Dtype;

use crate::data::element::Shape;

/// What a C++ type is made of, under its pointers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Base {
    /// A number, or one of CUDA's vectors of them.
    Number(Dtype),
    /// Plain `char`, whose sign varies.
    Char,
    Bool,
    /// `void`, or a type of the user's.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CppType {
    base: Base,
    pointers: usize,
    is_vector: bool,
}

pub(super) const SCALARS: [(&str, Dtype); 16] = [
    ("double", Dtype::F64),
    ("float", Dtype::F32),
    ("__half", Dtype::F16),
    ("__nv_bfloat16", Dtype::BF16),
    ("__nv_fp8_e4m3", Dtype::E4M3),
    ("__nv_fp8_e5m2", Dtype::E5M2),
    ("signed char", Dtype::I8),
    ("unsigned char", Dtype::U8),
    ("short", Dtype::I16),
    ("unsigned short", Dtype::U16),
    ("int", Dtype::I32),
    ("unsigned int", Dtype::U32),
    ("long", LONG.0),
    ("unsigned long", LONG.1),
    ("long long", Dtype::I64),
    ("unsigned long long", Dtype::U64),
];
const LONG: (Dtype, Dtype) = if cfg!(windows) {
    (Dtype::I32, Dtype::U32)
} else {
    (Dtype::I64, Dtype::U64)
};

/// The scalar that one of CUDA's vectors, such as `ushort4` or `__nv_fp8x2_e4m3`, holds.
fn scalar_of_vector(name: &str) -> Option<String> {
    if let Some(format) = name.strip_prefix("__nv_fp8x") {
        return Some(format!("__nv_fp8{}", format.strip_prefix(['2', '4'])?));
    }
    let stem = name
        .trim_end_matches("_16a")
        .trim_end_matches("_32a")
        .strip_suffix(['1', '2', '3', '4'])?;
    let stem = stem.replace("longlong", "long long");
    Some(match stem.strip_prefix('u') {
        Some(signed) => format!("unsigned {signed}"),
        None if stem == "char" => "signed char".to_owned(),
        None => stem,
    })
}

impl CppType {
    /// Reads a type as the demangler writes it: `float const* const*`, `float (*) [4]`.
    pub fn parse(text: &str) -> Self {
        let (template, declarator) = text.split_at(text.rfind('>').map_or(0, |end| end + 1));
        let words = declarator
            .split(['*', '('])
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let name = words
            .filter(|word| !["const", "volatile", "restrict"].contains(word))
            .collect::<Vec<_>>()
            .join(" ");
        let number = |name: &str| {
            SCALARS
                .iter()
                .find(|(known, _)| *known == name)
                .map(|&(_, dtype)| Base::Number(dtype))
        };
        let vector = scalar_of_vector(&name).and_then(|scalar| number(&scalar));
        let base = match name.as_str() {
            _ if !template.is_empty() || declarator.contains(")(") => Base::Unknown,
            "char" => Base::Char,
            "bool" => Base::Bool,
            "hip_bfloat16" => Base::Number(Dtype::BF16),
            name => number(name).or(vector).unwrap_or(Base::Unknown),
        };
        Self {
            base,
            pointers: declarator.matches('*').count(),
            is_vector: vector.is_some(),
        }
    }

    pub fn takes_value(self, shape: &Shape) -> bool {
        match *shape {
            Shape::Array(item, _) => self.takes_value(item),
            Shape::Struct => true,
            Shape::Pointer(pointee) => self.takes_pointer_to(pointee),
            _ if self.pointers > 0 => false,
            Shape::Bool => matches!(self.base, Base::Bool | Base::Unknown) || self.is_byte(),
            Shape::Element(dtype) | Shape::Complex(dtype) => match self.base {
                Base::Number(number) => number == dtype,
                Base::Char | Base::Bool => matches!(dtype, Dtype::I8 | Dtype::U8),
                Base::Unknown => true,
            },
        }
    }

    pub fn takes_pointer_to(self, shape: &Shape) -> bool {
        let Some(pointers) = self.pointers.checked_sub(1) else {
            return self.base == Base::Unknown;
        };
        // Addresses are often kept as integers, on one side or the other.
        let as_integers = match shape.innermost() {
            Shape::Pointer(_) => pointers == 0 && self.base == Base::Number(Dtype::U64),
            Shape::Element(Dtype::U64) => pointers > 0,
            _ => false,
        };
        as_integers
            || pointers == 0 && self.is_byte()
            || Self { pointers, ..self }.takes_value(shape)
    }

    /// Whether it is the very type that has this shape, under any pointers.
    pub fn is_just(self, shape: &Shape) -> bool {
        match *shape {
            Shape::Pointer(pointee) => self.is_just(pointee),
            Shape::Element(dtype) => self.base == Base::Number(dtype) && !self.is_vector,
            Shape::Bool => self.base == Base::Bool,
            Shape::Array(..) | Shape::Complex(_) => self.is_vector,
            Shape::Struct => self.base == Base::Unknown,
        }
    }

    pub fn is_pointer(self) -> bool {
        self.pointers > 0
    }

    /// The type of number that it is made of, under any pointers.
    pub fn number(self) -> Option<Dtype> {
        match self.base {
            Base::Number(dtype) => Some(dtype),
            _ => None,
        }
    }

    /// The type of number that it points straight at.
    pub fn pointee_number(self) -> Option<Dtype> {
        self.number().filter(|_| self.pointers == 1)
    }

    /// Whether a struct may lie behind exactly so many pointers.
    pub fn may_be_struct(self, pointers: usize) -> bool {
        self.pointers == pointers && (self.base == Base::Unknown || self.is_vector)
    }

    fn is_byte(self) -> bool {
        matches!(self.base, Base::Char | Base::Number(Dtype::I8 | Dtype::U8)) && !self.is_vector
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::element::{Complex, DeviceValue, bf16, f8e4m3, f16};
    use crate::gpu::buffer::DevicePtr;

    /// Each list is of C++ types, between bars.
    #[track_caller]
    fn assert_verdicts(takes: impl Fn(CppType) -> bool, accepted: &str, refused: &str) {
        for (list, verdict) in [(accepted, true), (refused, false)] {
            for cpp in list.split('|') {
                assert_eq!(takes(CppType::parse(cpp)), verdict, "{cpp}");
            }
        }
    }

    #[track_caller]
    fn buffer<T: DeviceValue>(accepted: &str, refused: &str) {
        assert_verdicts(|cpp| cpp.takes_pointer_to(&T::SHAPE), accepted, refused);
    }

    #[track_caller]
    fn value<T: DeviceValue>(accepted: &str, refused: &str) {
        assert_verdicts(|cpp| cpp.takes_value(&T::SHAPE), accepted, refused);
    }

    #[test]
    fn a_buffer_matches_its_element_its_vectors_and_untyped_pointers() {
        buffer::<f32>(
            "float*|float const volatile*|float4*|float (*) [16]|void const*|char*|unsigned char*|\
             Tile<int*>*|Span<float>",
            "double*|__half*|int*|int4*|uchar4*|bool*|float|unsigned long|float**",
        );
        buffer::<f16>(
            "__half*|__half2 const*",
            "float*|__nv_bfloat16*|__nv_bfloat162*|unsigned short*",
        );
        buffer::<bf16>("__nv_bfloat16*|__nv_bfloat162*", "__half*|__half2*");
        buffer::<f8e4m3>(
            "__nv_fp8_e4m3*|__nv_fp8x4_e4m3*|unsigned char*",
            "__nv_fp8_e5m2*|__nv_fp8x2_e5m2*",
        );
        buffer::<Complex<f64>>(
            "double2*|double*|double4_32a*|cuda::std::complex<double>*",
            "float2*",
        );
        buffer::<[i32; 4]>("int4*|int*", "uint4*");
        buffer::<bool>("bool*|unsigned char*", "int*");
    }

    #[test]
    fn integers_match_by_width_and_sign() {
        buffer::<i64>("long long*|longlong2*", "unsigned long long*|int*|double*");
        value::<i32>("int|Mode", "unsigned int|float|long long|int*");
        value::<usize>("unsigned long long", "int|long long|float*|void*");
        value::<u8>("char|unsigned char|bool", "signed char");
    }

    #[test]
    fn pointers_as_values_match_pointers() {
        value::<DevicePtr<f32>>("float*|void*", "float|unsigned long|__half*");
        buffer::<DevicePtr<f32>>(
            "float const* const*|void**|void*|unsigned long long*",
            "float*|__half**",
        );
    }
}
