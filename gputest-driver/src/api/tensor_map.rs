//! Tensor maps. A refusal has one status whatever its cause, so the cause is printed.

use gputest_sim::tensor_map::{
    BYTES, DataType, Descriptor, INTERLEAVES, MAX_RANK, SWIZZLES, Traversal,
};

use super::device::card;
use crate::call::{Call, Out, enter, give};
use crate::caller;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Result, Status, require};

/// The first architecture with tensor maps.
const LEAST_SM: u32 = 90;
/// Promotion only tunes speed.
const LAST_L2_PROMOTION: u32 = 3;
const ADDRESS_ALIGNMENT: u64 = 16;

/// A `CUtensorMap`. The driver takes one at any address, though its reference asks for more.
type Encoded = [u8; BYTES];

functions![
    cuTensorMapEncodeTiled,
    cuTensorMapEncodeIm2col,
    cuTensorMapReplaceAddress
];

/// The arguments that both encoders take.
struct Tensor {
    data_type: u32,
    rank: u32,
    address: u64,
    sizes: *const u64,
    strides: *const u64,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
}

/// # Safety
///
/// Unless it is null, `start` must point to `count` values.
unsafe fn list<T: Copy>(name: &str, start: *const T, count: u32) -> Result<Vec<T>, String> {
    if start.is_null() {
        return Err(format!("`{name}` is null"));
    }
    // SAFETY: the caller vouches for the values.
    let read = |index| unsafe { start.add(index).read_unaligned() };
    Ok((0..count as usize).map(read).collect())
}

fn choice<T: Copy>(name: &str, choices: &[T], number: u32) -> Result<T, String> {
    let chosen = choices.get(number as usize).copied();
    chosen.ok_or_else(|| unknown(name, number))
}

fn unknown(name: &str, number: u32) -> String {
    format!("`{name}` is {number}, which sm_90 does not have")
}

impl Tensor {
    /// `traversal` reads the encoder's own lists, once the rank is known to be sound.
    fn encode(&self, traversal: &dyn Fn() -> Result<Traversal, String>) -> Result<Encoded, String> {
        let rank = self.rank;
        if !(1..=MAX_RANK as u32).contains(&rank) {
            return Err(format!("the rank is {rank}, and must be 1 to {MAX_RANK}"));
        }
        if self.promotion > LAST_L2_PROMOTION {
            return Err(unknown("l2Promotion", self.promotion));
        }
        let data_type = DataType::from_driver_number(self.data_type);
        let descriptor = Descriptor {
            data_type: data_type.ok_or_else(|| unknown("tensorDataType", self.data_type))?,
            address: self.address,
            // SAFETY: the host code gives a size for each dimension.
            sizes: unsafe { list("globalDim", self.sizes, rank) }?,
            // SAFETY: it gives a stride for each but the first.
            strides: unsafe { list("globalStrides", self.strides, rank - 1) }?,
            traversal: traversal()?,
            // SAFETY: it gives an element stride for each.
            element_strides: unsafe { list("elementStrides", self.element_strides, rank) }?,
            interleave: choice("interleave", &INTERLEAVES, self.interleave)?,
            swizzle: choice("swizzle", &SWIZZLES, self.swizzle)?,
            fills_nan: choice("oobFill", &[false, true], self.fill)?,
        };
        descriptor.encode()
    }
}

fn check_card(call: &Call) -> Result<()> {
    call.context()?;
    let arch = card().0;
    if arch.sm() < LEAST_SM {
        caller::current().announce(&format!(
            "the simulator is {arch}, which has no tensor maps; give `min_sm = {LEAST_SM}`"
        ));
        return Err(NOT_SUPPORTED);
    }
    Ok(())
}

fn refuse(cause: String) -> Status {
    caller::current().announce(&format!("a tensor map is refused: {cause}"));
    INVALID_VALUE
}

extern "C" fn cuTensorMapEncodeTiled(
    map: Out<Encoded>,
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
) -> Status {
    let tensor = Tensor {
        data_type,
        rank,
        address,
        sizes,
        strides,
        element_strides,
        interleave,
        swizzle,
        promotion,
        fill,
    };
    // SAFETY: the host code gives a length for each dimension.
    let traversal = || unsafe { list("boxDim", tile, rank) }.map(Traversal::Tiled);
    enter(|call| {
        check_card(call)?;
        give(map, || tensor.encode(&traversal).map_err(refuse))
    })
}

extern "C" fn cuTensorMapEncodeIm2col(
    map: Out<Encoded>,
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
) -> Status {
    let tensor = Tensor {
        data_type,
        rank,
        address,
        sizes,
        strides,
        element_strides,
        interleave,
        swizzle,
        promotion,
        fill,
    };
    // SAFETY: the host code gives an offset for each dimension but the channels and the images.
    let corner = |name, offsets| unsafe { list(name, offsets, rank.saturating_sub(2)) };
    let traversal = || {
        Ok(Traversal::Im2col {
            lower_corner: corner("pixelBoxLowerCorner", lower_corner)?,
            upper_corner: corner("pixelBoxUpperCorner", upper_corner)?,
            channels,
            pixels,
        })
    };
    enter(|call| {
        check_card(call)?;
        give(map, || tensor.encode(&traversal).map_err(refuse))
    })
}

/// As NVIDIA's does, it looks only at the address. A copy checks the whole map.
extern "C" fn cuTensorMapReplaceAddress(map: Option<&mut Encoded>, address: u64) -> Status {
    enter(|call| {
        check_card(call)?;
        require(address != 0 && address.is_multiple_of(ADDRESS_ALIGNMENT))?;
        gputest_sim::tensor_map::replace_address(map.ok_or(INVALID_VALUE)?, address);
        Ok(())
    })
}
