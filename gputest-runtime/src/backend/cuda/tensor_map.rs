//! Tensor maps, as NVIDIA's driver encodes them.
//!
//! cudarc has the encoders only when it is built for CUDA 12 or later, which the user's crate
//! decides. So they are looked up by name.

use cudarc::driver::sys::CUresult;
use gputest_sim::tensor_map::{BYTES, Descriptor, Traversal};
use libloading::Symbol;

use super::by_name;
use super::status::Doing;
use crate::base::error::{Error, ErrorKind, Result};

/// Promotion only tunes speed.
const NO_L2_PROMOTION: u32 = 0;

/// A `CUtensorMap`.
#[repr(C, align(128))]
struct Encoded([u8; BYTES]);

type EncodeTiled = unsafe extern "C" fn(
    map: *mut Encoded,
    data_type: u32,
    rank: u32,
    address: u64,
    sizes: *const u64,
    strides: *const u64,
    tile: *const u32,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> CUresult;

type EncodeIm2col = unsafe extern "C" fn(
    map: *mut Encoded,
    data_type: u32,
    rank: u32,
    address: u64,
    sizes: *const u64,
    strides: *const u64,
    lower_corner: *const i32,
    upper_corner: *const i32,
    channels: u32,
    pixels: u32,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> CUresult;

/// # Safety
///
/// `F` must be the function's type.
unsafe fn function<F>(name: &str) -> Result<Symbol<'static, F>> {
    // SAFETY: the caller vouches for the type.
    unsafe { by_name::function(name) }.ok_or_else(|| {
        let message = format!("the NVIDIA driver lacks `{name}`, which came with CUDA 12.0");
        Error::new(ErrorKind::Device, message)
    })
}

/// The caller must have bound the context.
pub(super) fn encode(map: &Descriptor) -> Result<[u8; BYTES]> {
    // The driver names no cause, so the simulator's rules speak first.
    map.encode()
        .map_err(|rule| Error::new(ErrorKind::Argument, rule))?;
    let mut encoded = Encoded([0; BYTES]);
    // SAFETY: each function has the type that cuda.h declares. The rules have checked that each
    // list is as long as the rank requires.
    let status = unsafe {
        match &map.traversal {
            Traversal::Tiled(tile) => function::<EncodeTiled>("cuTensorMapEncodeTiled")?(
                &mut encoded,
                map.data_type.driver_number(),
                map.sizes.len() as u32,
                map.address,
                map.sizes.as_ptr(),
                map.strides.as_ptr(),
                tile.as_ptr(),
                map.element_strides.as_ptr(),
                map.interleave as u32,
                map.swizzle as u32,
                NO_L2_PROMOTION,
                map.fills_nan.into(),
            ),
            Traversal::Im2col {
                lower_corner,
                upper_corner,
                channels,
                pixels,
            } => function::<EncodeIm2col>("cuTensorMapEncodeIm2col")?(
                &mut encoded,
                map.data_type.driver_number(),
                map.sizes.len() as u32,
                map.address,
                map.sizes.as_ptr(),
                map.strides.as_ptr(),
                lower_corner.as_ptr(),
                upper_corner.as_ptr(),
                *channels,
                *pixels,
                map.element_strides.as_ptr(),
                map.interleave as u32,
                map.swizzle as u32,
                NO_L2_PROMOTION,
                map.fills_nan.into(),
            ),
        }
    };
    status.result().doing("encode a tensor map")?;
    Ok(encoded.0)
}
