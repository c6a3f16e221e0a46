//! Two instructions that the compiler does not reach for. On other processors these do nothing.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch, _mm256_cvtph_ps};

/// Starts to bring `len` of `bytes`, from `start` on, into the cache.
#[inline]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch(bytes: &[u8], start: usize, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..len / 64 {
        // SAFETY: every x86-64 processor has the instruction, and it takes any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(start + 64 * line).cast()) }
    }
}

/// Converts `f16` values eight at a time, and says how many it did.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn widen_halves<F: Copy>(bytes: &[u8], values: &mut [F], cast: impl Fn(f32) -> F) -> usize {
    #[cfg(target_arch = "x86_64")]
    if std::is_x86_feature_detected!("f16c") {
        let (from, to) = (bytes.as_chunks::<16>().0, values.as_chunks_mut::<8>().0);
        let len = from.len().min(to.len());
        for index in 0..len {
            // SAFETY: the processor has just been seen to have the instruction.
            let floats: [f32; 8] = bytemuck::cast(unsafe { _mm256_cvtph_ps(bytemuck::cast(from[index])) });
            to[index] = floats.map(&cast);
        }
        return 8 * len;
    }
    0
}
