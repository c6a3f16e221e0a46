//! What a tensor copy does with values, beyond moving their bits.

use super::descriptor::{DataType, Descriptor};
use crate::float::{Format, Rounding};
use crate::syntax::Type;

/// Repeated, these bits are a NaN in every float format of 16 bits or more.
pub(crate) const FILL_NAN: u16 = 0x7ff7;

/// What a reduction computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub ty: Type,
    /// Whether subnormals become zero.
    pub flushes: bool,
}

impl Descriptor {
    pub(crate) fn element(&self) -> Element {
        let ty = match self.data_type {
            DataType::U8 => Type::U8,
            DataType::U16 => Type::U16,
            DataType::U32 => Type::U32,
            DataType::S32 => Type::S32,
            DataType::U64 => Type::U64,
            DataType::S64 => Type::S64,
            DataType::F16 => Type::F16,
            DataType::Bf16 => Type::Bf16,
            DataType::F32 | DataType::F32Ftz | DataType::Tf32 | DataType::Tf32Ftz => Type::F32,
            DataType::F64 => Type::F64,
        };
        let flushes = matches!(self.data_type, DataType::F32Ftz | DataType::Tf32Ftz);
        Element { ty, flushes }
    }

    /// What a load gives for 16 bytes outside the tensor.
    pub(crate) fn fill(&self) -> [u8; 16] {
        let half = if self.fills_nan { FILL_NAN } else { 0 };
        bytemuck::must_cast([half; 8])
    }

    /// Changes whole elements, read from the tensor, into what a load writes.
    pub(crate) fn convert_loaded(&self, bytes: &mut [u8]) {
        if !matches!(self.data_type, DataType::Tf32 | DataType::Tf32Ftz) {
            return;
        }
        for element in bytes.as_chunks_mut().0 {
            let value = f32::from_le_bytes(*element);
            let rounded = Format::TF32.round(value.into(), Rounding::NearestEven);
            *element = (rounded as u32).to_le_bytes();
        }
    }
}
