//! A tensor map as 128 bytes.
//!
//! The bytes are opaque, so the layout is ours, within three constraints from code in the wild:
//!
//! - The address comes first, where debugging code looks for it.
//! - Bit 21 of the second word is unused. CUTLASS and Triton clear it to avoid a driver's bug.
//! - Zero is valid in each field, since Triton builds a map from zeros with `tensormap.replace`.
//!   Lengths are therefore stored less one.

use bytemuck::{Pod, Zeroable};

use super::descriptor::{DataType, Descriptor, INTERLEAVES, MAX_RANK, SWIZZLES, Traversal};

/// The size of a tensor map.
pub const BYTES: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Encoded {
    address: u64,
    last_dimension: u8,
    data_type: u8,
    /// This holds bit 21 of the second word.
    ignored: u8,
    interleave: u8,
    swizzle: u8,
    fills_nan: u8,
    is_im2col: u8,
    swizzle_atomicity: u8,
    strides: [u64; MAX_RANK - 1],
    sizes: [u32; MAX_RANK],
    /// For im2col, the channels and then the pixels.
    tile: [u32; MAX_RANK],
    element_strides: [u32; MAX_RANK],
    lower_corner: [i16; MAX_RANK - 2],
    upper_corner: [i16; MAX_RANK - 2],
    /// Other data is unlikely to have zeros here, and so is not taken for a map.
    zeros: u64,
}

impl Descriptor {
    /// The map's bytes, or the reason why the driver refuses it.
    pub fn encode(&self) -> Result<[u8; BYTES], String> {
        self.check()?;
        let mut encoded = Encoded {
            address: self.address,
            last_dimension: self.rank() as u8 - 1,
            data_type: self.data_type as u8,
            interleave: self.interleave as u8,
            swizzle: self.swizzle as u8,
            fills_nan: self.fills_nan.into(),
            strides: padded(&self.strides, |stride| stride),
            sizes: padded(&self.sizes, |size| (size - 1) as u32),
            element_strides: padded(&self.element_strides, |step| step - 1),
            ..Encoded::zeroed()
        };
        match &self.traversal {
            Traversal::Tiled(tile) => encoded.tile = padded(tile, |length| length - 1),
            Traversal::Im2col {
                lower_corner,
                upper_corner,
                channels,
                pixels,
            } => {
                encoded.is_im2col = 1;
                encoded.tile = padded(&[*channels, *pixels], |length| length - 1);
                encoded.lower_corner = padded(lower_corner, |offset| offset as i16);
                encoded.upper_corner = padded(upper_corner, |offset| offset as i16);
            }
        }
        Ok(bytemuck::must_cast(encoded))
    }

    /// The map in `bytes`, or the reason why no copy can use them.
    pub fn decode(bytes: &[u8; BYTES]) -> Result<Self, String> {
        if *bytes == [0; BYTES] {
            return Err("the tensor map holds only zeros".to_owned());
        }
        let descriptor = Self::from_fields(&bytemuck::must_cast(*bytes))
            .ok_or("these 128 bytes do not hold a tensor map")?;
        descriptor.check()?;
        Ok(descriptor)
    }

    fn from_fields(encoded: &Encoded) -> Option<Self> {
        let rank = usize::from(encoded.last_dimension) + 1;
        let flags = encoded.fills_nan | encoded.is_im2col;
        if rank > MAX_RANK || flags > 1 || encoded.swizzle_atomicity != 0 || encoded.zeros != 0 {
            return None;
        }
        let plus_one = |stored: [u32; MAX_RANK]| stored.map(|length| length.wrapping_add(1));
        let tile = plus_one(encoded.tile);
        let corner = |stored: [i16; 3]| stored.map(i32::from)[..rank.saturating_sub(2)].to_vec();
        let traversal = match encoded.is_im2col {
            0 => Traversal::Tiled(tile[..rank].to_vec()),
            _ => Traversal::Im2col {
                lower_corner: corner(encoded.lower_corner),
                upper_corner: corner(encoded.upper_corner),
                channels: tile[0],
                pixels: tile[1],
            },
        };
        Some(Self {
            data_type: *DataType::ALL.get(usize::from(encoded.data_type))?,
            address: encoded.address,
            sizes: encoded.sizes.map(|size| u64::from(size) + 1)[..rank].to_vec(),
            strides: encoded.strides[..rank - 1].to_vec(),
            traversal,
            element_strides: plus_one(encoded.element_strides)[..rank].to_vec(),
            interleave: *INTERLEAVES.get(usize::from(encoded.interleave))?,
            swizzle: *SWIZZLES.get(usize::from(encoded.swizzle))?,
            fills_nan: encoded.fills_nan != 0,
        })
    }
}

fn padded<T: Copy, U: Default, const N: usize>(values: &[T], store: fn(T) -> U) -> [U; N] {
    std::array::from_fn(|index| values.get(index).copied().map(store).unwrap_or_default())
}

/// Points a map at another tensor of the same shape.
pub fn replace_address(bytes: &mut [u8; BYTES], address: u64) {
    let encoded = Encoded {
        address,
        ..bytemuck::must_cast(*bytes)
    };
    *bytes = bytemuck::must_cast(encoded);
}

/// What `tensormap.replace` can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    GlobalAddress,
    Rank,
    BoxDim,
    GlobalDim,
    GlobalStride,
    ElementStride,
    ElemType,
    InterleaveLayout,
    SwizzleMode,
    SwizzleAtomicity,
    FillMode,
}

impl Field {
    /// Reads a name without its dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global_address" => Self::GlobalAddress,
            "rank" => Self::Rank,
            "box_dim" => Self::BoxDim,
            "global_dim" => Self::GlobalDim,
            "global_stride" => Self::GlobalStride,
            "element_stride" => Self::ElementStride,
            "elemtype" => Self::ElemType,
            "interleave_layout" => Self::InterleaveLayout,
            "swizzle_mode" => Self::SwizzleMode,
            "swizzle_atomicity" => Self::SwizzleAtomicity,
            "fill_mode" => Self::FillMode,
            _ => return None,
        })
    }

    /// Whether the instruction names a dimension before the value.
    pub fn has_ordinal(self) -> bool {
        matches!(
            self,
            Self::BoxDim | Self::GlobalDim | Self::GlobalStride | Self::ElementStride
        )
    }
}

/// Does `tensormap.replace`. The map may be inconsistent between two replacements, so the rules
/// wait until a copy uses it.
pub(crate) fn replace(
    bytes: &mut [u8; BYTES],
    field: Field,
    ordinal: u32,
    value: u64,
) -> Result<(), String> {
    let mut encoded: Encoded = bytemuck::must_cast(*bytes);
    let less_one = (value as u32).wrapping_sub(1);
    let choice = |name: &str, choices: usize| match value as u32 {
        index if (index as usize) < choices => Ok(index as u8),
        index => Err(format!(
            "a tensor map's {name} is given as {index}, and sm_90 has only 0 to {}",
            choices - 1
        )),
    };
    match field {
        Field::GlobalAddress => encoded.address = value,
        Field::Rank => encoded.last_dimension = choice("rank less one", MAX_RANK)?,
        Field::BoxDim => *entry(&mut encoded.tile, ordinal)? = less_one,
        Field::GlobalDim => *entry(&mut encoded.sizes, ordinal)? = less_one,
        Field::GlobalStride => *entry(&mut encoded.strides, ordinal)? = value,
        Field::ElementStride => *entry(&mut encoded.element_strides, ordinal)? = less_one,
        Field::ElemType => encoded.data_type = choice("element type", DataType::ALL.len())?,
        Field::InterleaveLayout => {
            encoded.interleave = choice("interleave", INTERLEAVES.len())?;
        }
        Field::SwizzleMode => encoded.swizzle = choice("swizzle", SWIZZLES.len())?,
        Field::SwizzleAtomicity => encoded.swizzle_atomicity = choice("swizzle atomicity", 1)?,
        Field::FillMode => encoded.fills_nan = choice("fill mode", 2)?,
    }
    *bytes = bytemuck::must_cast(encoded);
    Ok(())
}

fn entry<T>(list: &mut [T], ordinal: u32) -> Result<&mut T, String> {
    let last = list.len() - 1;
    list.get_mut(ordinal as usize)
        .ok_or_else(|| format!("the ordinal is {ordinal}, and this field has only 0 to {last}"))
}
