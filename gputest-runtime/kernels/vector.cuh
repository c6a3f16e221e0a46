// Comparison of two sides of one type, 16 bytes at a time.
//
// Cheap arithmetic decides every element that is clear of the tolerance's edge, right or wrong. A vector with an
// element near the edge, or with a reference that is huge or not finite, is left to `judge`.
#pragma once

#include "rule.cuh"

template <bool CHOICE, class A, class B> struct Choose { typedef A Type; };
template <class A, class B> struct Choose<false, A, B> { typedef B Type; };

INLINE float larger(float a, float b) { return fmaxf(a, b); }
INLINE double larger(double a, double b) { return b > a ? b : a; }
INLINE float fma_up(float a, float b, float c) { return __fmaf_ru(a, b, c); }
INLINE double fma_up(double a, double b, double c) { return __fma_ru(a, b, c); }
INLINE float fma_down(float a, float b, float c) { return __fmaf_rd(a, b, c); }
INLINE double fma_down(double a, double b, double c) { return __fma_rd(a, b, c); }

INLINE float reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

INLINE double reciprocal(double value) {
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(value));
    return value;
}

INLINE float half_of(u32 pair, u32 which) {
    float value;
    if (which == 0) {
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low; }" : "=f"(value) : "r"(pair));
    } else {
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high; }" : "=f"(value) : "r"(pair));
    }
    return value;
}

// The elements of type T, packed in the lanes of words.
template <Dtype T> struct Packed {
    static constexpr u32 SIZE = size_of(T), BITS = 8 * SIZE;
    typedef typename Choose<SIZE == 8, u64, u32>::Type Word;
    // It holds every value of T exactly.
    typedef typename Choose<T == F64 || T == I32 || T == U32, double, float>::Type Real;
    static constexpr u32 WORDS = 16 / sizeof(Word), LANES = sizeof(Word) / SIZE, LEN = 16 / SIZE;
    // The lowest and the highest bit of each lane.
    static constexpr Word LOW = ~Word(0) / Word(all_bits(T)), HIGH = LOW << (BITS - 1);
    // A decoded value is this fraction of the true one.
    static constexpr double SCALE = T == E4M3 ? 1.0 / 256 : 1.0;
    // Where Real has no more range than T, a reference is lifted out of the subnormals before it is inverted, and
    // must then be small enough that its reciprocal is normal. That also keeps a difference from overflowing.
    static constexpr bool FULL_RANGE = T == F64 || T == F32 || T == BF16;
    static constexpr double LIFT = !FULL_RANGE ? 1.0 : T == F64 ? 0x1p54 : 0x1p24, LIMIT = T == F64 ? 0x1p960 : 0x1p100;

    union {
        uint4 vector;
        Word words[WORDS];
    };

    // An integer comes out as `OFFSET` more than its value, from a float whose last bits are the integer's own.
    static constexpr double OFFSET = is_float(T) ? 0.0 : (SIZE == 4 ? 0x1p52 : 0x1p23) + (T < U8 ? sign_bit(T) : 0);

    INLINE Real decode(u32 index) const {
        Word word = words[index / LANES];
        u32 lane = index % LANES;
        if constexpr (T == F64) return from_bits(word);
        else if constexpr (T == F32) return __uint_as_float(word);
        else if constexpr (T == BF16) return __uint_as_float(lane == 0 ? word << 16 : word & 0xffff0000);
        else if constexpr (T == F16) return half_of(word, lane);
        else if constexpr (is_float(T)) {
            u32 pair = lane % 2 == 0 ? word << 8 : word;
            return half_of(T == E5M2 ? pair & 0xff00ff00 : (pair >> 1 & 0x3f803f80) | (pair & 0x80008000), lane / 2);
        } else {
            word ^= T < U8 ? HIGH : 0;
            if constexpr (SIZE == 4) return __hiloint2double(0x43300000, word);
            else return __uint_as_float(__byte_perm(word, 0x4b000000, SIZE == 1 ? 0x7440 + lane : 0x7410 + 0x22 * lane));
        }
    }

    // The high bit of each lane that is not finite, among other bits.
    INLINE Word specials(u32 word) const {
        if constexpr (is_float(T)) return (words[word] & ~HIGH) + Word(sign_bit(T) - first_special(T)) * LOW;
        else return 0;
    }

    // The high bit of each lane that is more than `steps` floats from its reference, among other bits. `steps` is below
    // the sign bit.
    INLINE Word beyond(const Packed& reference, u32 word, Word steps) const {
        Word a = words[word] & ~HIGH, r = reference.words[word] & ~HIGH, slack = ~HIGH - steps * LOW;
        Word above = a + HIGH - r, below = r + HIGH - a, across = a + r, opposed = words[word] ^ reference.words[word];
        Word alike = (above & ((above & ~HIGH) + slack)) | (below & ((below & ~HIGH) + slack));
        return (opposed & (across | ((across & ~HIGH) + slack))) | (~opposed & alike);
    }

    // `address` is a multiple of SIZE. Nothing is read outside the aligned words that hold the vector.
    INLINE void load_unaligned(u64 address) {
        const u32* from = (const u32*)(address & ~3ull);
        u32 shift = SIZE < 4 ? address % 4 * 8 : 0;
        u32 a = __ldg(from), b = __ldg(from + 1), c = __ldg(from + 2), d = __ldg(from + 3);
        u32 e = shift != 0 ? __ldg(from + 4) : 0;
        vector = {__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift), __funnelshift_r(c, d, shift),
                  __funnelshift_r(d, e, shift)};
    }
};

// One thread's statistics over the vectors that it could decide. It meets them in order.
template <Dtype T, bool BY_STEPS> struct Screen {
    typedef Packed<T> Vector;
    typedef typename Vector::Word Word;
    typedef typename Vector::Real Real;

    Real max_error = 0, max_ratio = 0, max_reference = 0, needed = 0, worst_error = 0;
    u32 mismatches = 0;
    // Where the first and the worst mismatch's vectors start, inverted.
    u64 first = 0, worst = 0;

    // False if the vector is in doubt, and so has not been counted.
    INLINE bool decide(const Job& job, const Vector& a, const Vector& r, u64 index) {
        Real tight_atol = job.tight_atol, tight_rtol = job.tight_rtol;
        Real errors[Vector::LEN], magnitudes[Vector::LEN], needs[Vector::LEN];
        Real error = 0, ratio = max_ratio, reference = max_reference, need = 0;
#pragma unroll
        for (u32 i = 0; i < Vector::LEN; i++) {
            errors[i] = fabs(a.decode(i) - r.decode(i));
            magnitudes[i] = fabs(is_float(T) ? r.decode(i) : r.decode(i) - Real(Vector::OFFSET));
            needs[i] = fma_up(-tight_rtol, magnitudes[i], errors[i]);
            error = larger(error, errors[i]);
            reference = larger(reference, magnitudes[i]);
            ratio = larger(ratio, errors[i] * reciprocal(magnitudes[i] * Real(Vector::LIFT)));
            if (!BY_STEPS) need = larger(need, needs[i]);
        }
        Word wrong[Vector::WORDS], any_wrong = 0, special = 0, special_reference = 0;
#pragma unroll
        for (u32 word = 0; word < Vector::WORDS; word++) {
            wrong[word] = (a.specials(word) | (BY_STEPS ? a.beyond(r, word, Word(job.steps)) : 0)) & Vector::HIGH;
            any_wrong |= wrong[word];
            special |= a.specials(word);
            special_reference |= r.specials(word);
        }
        if ((special_reference & Vector::HIGH) || (Vector::FULL_RANGE && reference > Real(Vector::LIMIT))) return false;

        if (any_wrong || (!BY_STEPS && need > tight_atol)) {
            Real loose_atol = job.loose_atol, loose_rtol = job.loose_rtol, largest = 0;
            bool doubt = false;
#pragma unroll
            for (u32 i = 0; i < Vector::LEN; i++) {
                Word bit = Word(sign_bit(T)) << i % Vector::LANES * Vector::BITS, &lanes = wrong[i / Vector::LANES];
                bool fails = BY_STEPS ? lanes & bit : fma_down(-loose_rtol, magnitudes[i], errors[i]) > loose_atol;
                if (fails) lanes |= bit, largest = larger(largest, errors[i]);
                doubt |= !BY_STEPS && !fails && needs[i] > tight_atol;
            }
            if (doubt) return false;
            if (special & Vector::HIGH) largest = error = ratio = infinity();
#pragma unroll
            for (Word lanes : wrong) mismatches += Vector::LANES == 1 ? lanes != 0 : __popc(lanes);
            if (first == 0) first = ~index;
            if (largest > worst_error) worst_error = largest, worst = ~index;
        }
        max_error = larger(max_error, error);
        needed = larger(needed, need);
        max_ratio = ratio;
        max_reference = reference;
        return true;
    }

    INLINE Tally tally() const {
        auto unscaled = [](Real value) { return to_bits(value / Vector::SCALE); };
        return {mismatches, unscaled(worst_error), worst, first, unscaled(max_error), to_bits(max_ratio * Vector::LIFT),
                unscaled(max_reference), unscaled(max_reference), 0, unscaled(needed)};
    }
};

// Adds `count` elements from `index` on to a tally, by the rule itself. The tally lives in memory, not registers.
template <Dtype T> __device__ __noinline__ void judge_run(const Job& job, u64 index, u32 count, Tally& tally) {
#pragma unroll 1
    for (u32 i = 0; i < count; i++) tally.merge(judge(job, T, T, 1, index + i));
}

// Whether a 32-bit integer equals its poison but not its reference, which fails even within the tolerance.
template <Dtype T> INLINE bool hides_poison(const Job& job, const Packed<T>& a, const Packed<T>& r, u64 address) {
    if constexpr (is_float(T) || size_of(T) != 4) return false;
    if (job.actual.output == 0 || (job.atol == 0 && job.rtol == 0)) return false;
    bool found = false;
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        found |= a.words[i] != r.words[i] && a.words[i] == job.actual.poison.word((address - job.actual.output) / 4 + i);
    }
    return found;
}

template <Dtype T, bool BY_STEPS> INLINE void compare_vectors(const Job& job, const Job& shared, const Exit& exit) {
    typedef Packed<T> Vector;
    // Each lane has this many vectors of each side in flight.
    constexpr u32 LOADS = 2, WARPS = THREADS / 32;
    u32 lane = threadIdx.x % 32, outer = job.outer, tiles = job.line_tiles * outer * u32(job.batch);
    Screen<T, BY_STEPS> screen;
    Tally judged = {};
#pragma unroll 1
    for (u32 tile = blockIdx.x * WARPS + threadIdx.x / 32; tile < tiles; tile += gridDim.x * WARPS) {
        u32 line = 0, column = tile;
        u64 a_line = job.actual.address, r_line = job.expected.address;
        if (tile >= job.line_tiles) {
            line = tile / job.line_tiles, column = tile % job.line_tiles;
            a_line += line / outer * job.actual.stride + line % outer * job.actual.ld;
            r_line += line / outer * job.expected.stride + line % outer * job.expected.ld;
        }
        // Vectors are aligned on the actual side. The line's first tile takes the elements before and after them.
        u32 head = (-a_line & 15) / Vector::SIZE, tail = (job.inner - head) % Vector::LEN;
        u64 vectors = (job.inner - head) / Vector::LEN, start = u64(column) * job.tile_vectors;
        u64 offset = head + (start + lane) * Vector::LEN, index = line * job.inner + offset;
        u64 a_at = a_line + offset * Vector::SIZE, r_at = r_line + offset * Vector::SIZE;
        if (column == 0 && lane < head + tail) {
            judge_run<T>(shared, line * job.inner + lane + (lane < head ? 0 : vectors * Vector::LEN), 1, judged);
        }
        int left = int(min(i64(vectors - start), i64(job.tile_vectors))) - int(lane);
        u32 doubts = 0;
#pragma unroll 1
        for (int step = 0; step < left; step += 32 * LOADS) {
            Vector a[LOADS], r[LOADS];
#pragma unroll
            for (int i = 0; i < LOADS; i++) {
                // Zeros pass, and set no record.
                a[i].vector = r[i].vector = {};
                if (step + 32 * i >= left) continue;
                u32 bytes = 16 * (step + 32 * i);
                a[i].vector = __ldg((const uint4*)(a_at + bytes));
                if (r_at % 16 == 0) r[i].vector = __ldg((const uint4*)(r_at + bytes));
                else r[i].load_unaligned(r_at + bytes);
            }
#pragma unroll
            for (int i = 0; i < LOADS; i++) {
                u32 vector = step + 32 * i;
                bool is_clear = !hides_poison(job, a[i], r[i], a_at + 16 * vector);
                if (!(is_clear && screen.decide(job, a[i], r[i], index + vector * Vector::LEN))) doubts |= 1 << vector / 32;
            }
        }
        for (; doubts != 0; doubts &= doubts - 1) {
            judge_run<T>(shared, index + (__ffs(doubts) - 1) * 32 * Vector::LEN, Vector::LEN, judged);
        }
    }

    Tally tally = screen.tally();
    tally.merge(judged);
    if (!sum_grid(tally, exit)) return;
    if (tally.mismatches != 0) {
        // So far an index may be only that of the mismatch's vector.
        Tally first = {}, worst = {};
        judge_run<T>(shared, ~tally.first, min(u64(Vector::LEN), job.len() - ~tally.first), first);
        judge_run<T>(shared, ~tally.worst, min(u64(Vector::LEN), job.len() - ~tally.worst), worst);
        tally.first = first.first;
        tally.worst = worst.worst;
        tally.worst_error = worst.worst_error;
    }
    *exit.result = tally;
}

// `judge_run` takes the job by address, which a kernel's parameter lacks, so each block keeps a copy.
#define COMPARE(NAME, T, BY_STEPS)                                                       \
    extern "C" __global__ void __launch_bounds__(THREADS, 4) NAME(Job job, Exit exit) { \
        __shared__ Job shared;                                                           \
        if (threadIdx.x == 0) shared = job;                                              \
        __syncthreads();                                                                 \
        compare_vectors<T, BY_STEPS>(job, shared, exit);                                 \
    }
