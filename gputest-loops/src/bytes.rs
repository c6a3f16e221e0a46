//! Passes over text and raw bytes: hashing and reordering.

use std::hash::{DefaultHasher, Hasher};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The 64-bit XXH3 hash.
#[inline(never)]
pub fn hash_64(bytes: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(bytes, seed)
}

/// A 128-bit hash of whatever implements `Hash`, which may change between versions of Rust.
///
/// It is two of the standard library's hashers, since those are compiled into this crate and so are
/// optimised. XXH3's loop for long inputs is not.
pub struct Hasher128([DefaultHasher; 2]);

impl Default for Hasher128 {
    fn default() -> Self {
        let mut second = DefaultHasher::new();
        second.write_u8(1);
        Self([DefaultHasher::new(), second])
    }
}

impl Hasher128 {
    #[inline(never)]
    pub fn finish_128(&self) -> u128 {
        let [high, low] = &self.0;
        u128::from(high.finish()) << 64 | u128::from(low.finish())
    }
}

impl Hasher for Hasher128 {
    #[inline(never)]
    fn write(&mut self, bytes: &[u8]) {
        for half in &mut self.0 {
            half.write(bytes);
        }
    }

    fn finish(&self) -> u64 {
        self.finish_128() as u64
    }
}

/// `text` with a question mark in place of each byte that is not ASCII.
pub fn to_ascii(text: &str) -> Vec<u8> {
    text.bytes()
        .map(|byte| if byte.is_ascii() { byte } else { b'?' })
        .collect()
}

/// Sets every byte to zero.
#[inline(never)]
pub fn zero(bytes: &mut [u8]) {
    bytes.fill(0);
}

/// Reverses the byte order of each value of `size` bytes.
pub fn swap_byte_order(bytes: &mut [u8], size: usize) {
    bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
}

/// The elements of `data`, each of `size` bytes and placed by `strides`, in row-major order.
pub fn to_row_major(data: &[u8], shape: &[usize], strides: &[u64], size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(data.len());
    for index in 0..data.len() / size {
        let mut rest = index;
        let mut source = 0;
        for (extent, &stride) in shape.iter().zip(strides).rev() {
            source += rest % extent * stride as usize;
            rest /= extent;
        }
        bytes.extend_from_slice(&data[source * size..][..size]);
    }
    bytes
}

/// Row-major matrices whose elements have `size` bytes, each in column-major order.
pub fn transposed(bytes: &[u8], size: usize, [rows, columns]: [usize; 2]) -> Vec<u8> {
    let mut result = Vec::with_capacity(bytes.len());
    for matrix in bytes.chunks((rows * columns * size).max(1)) {
        for column in 0..columns {
            for row in 0..rows {
                result.extend_from_slice(&matrix[(row * columns + column) * size..][..size]);
            }
        }
    }
    result
}
