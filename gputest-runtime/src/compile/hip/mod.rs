//! HIP, by headers that map it to CUDA, as HIP does on NVIDIA's cards.

mod amd;
mod headers;

pub(super) use self::amd::{hint, refuse_assembly};
pub(super) use self::headers::{RUNTIME, headers, write_headers};
