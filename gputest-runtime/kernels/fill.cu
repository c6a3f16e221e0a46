// Fills a new buffer with poison, or with the uniform values of src/data/uniform.rs.

#include "poison.cuh"

// As `Draw` in src/backend/bulk/fill.rs.
struct Draw {
    u64 key, position;
    // For an integer type.
    u64 first_integer, count;
    // For a float type.
    double centre, radius, first, last;
    u64 type;
};

// Stores `word(i)` in each eight bytes of an aligned buffer, and its low bytes in what is left over.
template <class Word> INLINE void fill(u64 address, u64 len, Word word) {
#pragma unroll 1
    for (u64 i = blockIdx.x * u64(blockDim.x) + threadIdx.x; 8 * i < len; i += gridDim.x * u64(blockDim.x)) {
        u64 bits = word(i);
        if (8 * i + 8 <= len) {
            ((u64*)address)[i] = bits;
            continue;
        }
#pragma unroll 1
        for (u64 byte = 8 * i; byte < len; byte++, bits >>= 8) ((unsigned char*)address)[byte] = bits;
    }
}

INLINE u64 value(const Draw& draw, Dtype type, u64 index) {
    u64 x = draw.key + (draw.position + index + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    x ^= x >> 31;
    if (!is_float(type)) {
        return (draw.first_integer + (draw.count == 0 ? x : __umul64hi(x, draw.count))) & all_bits(type);
    }
    // From [2, 4) to [-1, 1), exactly.
    double unit = __dsub_rn(from_bits(x >> 12 | to_bits(2.0)), 3.0);
    double real = __dadd_rn(draw.centre, __dmul_rn(draw.radius, unit));
    real = real < draw.first ? draw.first : real;
    real = real > draw.last ? draw.last : real;
    if (type == F32) return __float_as_uint(float(real));
    return between(type, from_bits(to_bits(real) << 1 >> 1)).nearest() | (to_bits(real) >> 63) * sign_bit(type);
}

extern "C" __global__ void poison(u64 address, u64 len, Poison poison) {
    fill(address, len, [&](u64 i) { return poison.bits(U64, 8 * i); });
}

extern "C" __global__ void uniform(u64 address, u64 len, Draw draw) {
    Dtype type = Dtype(draw.type);
    if (type == F32) {
        return fill(address, len, [&](u64 i) { return value(draw, F32, 2 * i) | value(draw, F32, 2 * i + 1) << 32; });
    }
    u32 size = size_of(type), lanes = 8 / size;
    fill(address, len, [&](u64 i) {
        u64 bits = 0;
#pragma unroll 1
        for (u32 lane = 0; lane < lanes; lane++) bits |= value(draw, type, i * lanes + lane) << 8 * size * lane;
        return bits;
    });
}
