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
INLINE float smaller(float a, float b) { return fminf(a, b); }
INLINE double smaller(double a, double b) { return b < a ? b : a; }
INLINE const Edge<float>& edge_in(const Job& job, float) { return job.narrow; }
INLINE const Edge<double>& edge_in(const Job& job, double) { return job.wide; }
INLINE float fma_up(float a, float b, float c) { return __fmaf_ru(a, b, c); }
INLINE double fma_up(double a, double b, double c) { return __fma_ru(a, b, c); }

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

    INLINE void load(u64 address) { vector = __ldg((const uint4*)address); }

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
    // `first` and `worst` are the tickets of those mismatches' vectors.
    u32 mismatches = 0, first = ~0u, worst = 0;

    // False if the vector is in doubt, and so has not been counted.
    INLINE bool decide(const Job& job, const Vector& a, const Vector& r, u32 ticket) {
        Word special = 0, special_reference = 0, wrong[Vector::WORDS], any_wrong = 0;
#pragma unroll
        for (u32 word = 0; word < Vector::WORDS; word++) {
            special |= a.specials(word);
            special_reference |= r.specials(word);
            wrong[word] = a.specials(word) | (BY_STEPS ? a.beyond(r, word, Word(job.steps)) : 0);
            any_wrong |= wrong[word];
        }
        if (special_reference & Vector::HIGH) return false;

        const Edge<Real>& edge = edge_in(job, Real());
        Real errors[Vector::LEN], needs[Vector::LEN];
        Real error = max_error, ratio = max_ratio, reference = max_reference, need = 0;
#pragma unroll
        for (u32 i = 0; i < Vector::LEN; i++) {
            Real magnitude = fabs(is_float(T) ? r.decode(i) : r.decode(i) - Real(Vector::OFFSET));
            errors[i] = fabs(a.decode(i) - r.decode(i));
            needs[i] = fma_up(-edge.rtol, magnitude, errors[i]);
            error = larger(error, errors[i]);
            reference = larger(reference, magnitude);
            ratio = larger(ratio, errors[i] * reciprocal(magnitude * Real(Vector::LIFT)));
            if (!BY_STEPS) need = i == 0 ? needs[0] : larger(need, needs[i]);
        }
        if (Vector::FULL_RANGE && reference > Real(Vector::LIMIT)) return false;

        if ((any_wrong & Vector::HIGH) || (!BY_STEPS && need > edge.passing)) {
            auto is_flagged = [&](u32 i) { return wrong[i / Vector::LANES] >> (i % Vector::LANES * Vector::BITS) & sign_bit(T); };
            Real largest = worst_error;
            if constexpr (BY_STEPS) {
#pragma unroll
                for (Word lanes : wrong) mismatches += Vector::LANES == 1 ? lanes >> (Vector::BITS - 1) : __popc(lanes & Vector::HIGH);
                if (error > largest) {
#pragma unroll
                    for (u32 i = 0; i < Vector::LEN; i++) if (is_flagged(i)) largest = larger(largest, errors[i]);
                }
            } else {
                // The NaN of e4m3 alone decodes as a number.
                if (T == E4M3 && (special & Vector::HIGH)) {
#pragma unroll
                    for (u32 i = 0; i < Vector::LEN; i++) if (is_flagged(i)) needs[i] = infinity();
                }
                // Counting in floats spares the unit that compares, which is the busy one.
                float count = 0;
                Real closest = infinity();
#pragma unroll
                for (u32 i = 0; i < Vector::LEN; i++) {
                    if (needs[i] <= edge.passing) continue;
                    count += 1;
                    largest = larger(largest, errors[i]);
                    closest = smaller(closest, needs[i] - edge.margin * errors[i]);
                }
                if (closest <= edge.failing) return false;
                mismatches += u32(count);
            }
            if (special & Vector::HIGH) largest = error = ratio = infinity();
            first = min(first, ticket);
            if (largest > worst_error) worst_error = largest, worst = ticket;
        }
        max_error = error;
        max_ratio = ratio;
        max_reference = reference;
        if (!BY_STEPS) needed = larger(needed, need);
        return true;
    }

    template <class IndexOf> INLINE Tally tally(IndexOf index_of) const {
        auto unscaled = [](Real value) { return to_bits(value / Vector::SCALE); };
        return {mismatches, unscaled(worst_error), mismatches ? ~index_of(worst) : 0, mismatches ? ~index_of(first) : 0,
                unscaled(max_error), to_bits(max_ratio * Vector::LIFT), unscaled(max_reference), unscaled(max_reference),
                0, unscaled(needed)};
    }
};

// The most vectors that one lane takes from a tile. A ticket is a tile's number times this, plus the vector's.
constexpr u32 TURNS = 8;

// A warp's share of one line, as one of its lanes sees it. Vectors are aligned on the actual side.
template <Dtype T> struct Tile {
    // The lane's first vector. Each of its others lies 32 vectors on.
    u64 index, actual, expected;
    int turns;
    // A line's first tile also takes the elements before and after the vectors, one to a lane.
    bool has_edge;
    u64 edge;

    INLINE Tile(const Job& job, u32 tile) {
        constexpr u32 SIZE = size_of(T), LEN = 16 / SIZE;
        u32 lane = threadIdx.x % 32, line = 0, column = tile, outer = job.outer;
        actual = job.actual.address, expected = job.expected.address;
        if (tile >= job.line_tiles) {
            line = tile / job.line_tiles, column = tile % job.line_tiles;
            actual += line / outer * job.actual.stride + line % outer * job.actual.ld;
            expected += line / outer * job.expected.stride + line % outer * job.expected.ld;
        }
        u32 head = (-actual & 15) / SIZE, tail = (job.inner - head) % LEN;
        u64 vectors = (job.inner - head) / LEN, start = u64(column) * job.tile_vectors, offset = head + (start + lane) * LEN;
        index = line * job.inner + offset, actual += offset * SIZE, expected += offset * SIZE;
        turns = (int(min(i64(vectors - start), i64(job.tile_vectors))) + 31 - int(lane)) >> 5;
        has_edge = column == 0 && lane < head + tail;
        edge = line * job.inner + lane + (lane < head ? 0 : vectors * LEN);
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
    constexpr u32 WARPS = THREADS / 32, TURN_BYTES = 32 * 16;
    auto index_of = [&](u32 ticket) { return Tile<T>(job, ticket / TURNS).index + ticket % TURNS * 32 * Vector::LEN; };
    Screen<T, BY_STEPS> screen;
    Tally judged = {};
    u32 tiles = job.line_tiles * u32(job.outer) * u32(job.batch);
#pragma unroll 1
    for (u32 number = blockIdx.x * WARPS + threadIdx.x / 32; number < tiles; number += gridDim.x * WARPS) {
        Tile<T> tile(job, number);
        if (tile.has_edge) judge_run<T>(shared, tile.edge, 1, judged);
        u32 doubts = 0;
        // Two vectors of each side are in flight at once. Where only one is left, it is loaded twice.
#pragma unroll 1
        for (int turn = 0; turn < tile.turns; turn += 2, tile.actual += 2 * TURN_BYTES, tile.expected += 2 * TURN_BYTES) {
            u32 next = turn + 1 < tile.turns ? TURN_BYTES : 0;
            Vector a[2], r[2];
            a[0].load(tile.actual), a[1].load(tile.actual + next);
            if (tile.expected % 16 == 0) {
                r[0].load(tile.expected), r[1].load(tile.expected + next);
            } else {
                r[0].load_unaligned(tile.expected), r[1].load_unaligned(tile.expected + next);
            }
#pragma unroll
            for (u32 i = 0; i < 2; i++) {
                if (i == 1 && next == 0) break;
                bool is_clear = !hides_poison(job, a[i], r[i], tile.actual + i * TURN_BYTES);
                if (!(is_clear && screen.decide(job, a[i], r[i], number * TURNS + turn + i))) doubts |= 1 << (turn + i);
            }
        }
        for (; doubts != 0; doubts &= doubts - 1) {
            judge_run<T>(shared, index_of(number * TURNS + __ffs(doubts) - 1), Vector::LEN, judged);
        }
    }

    Tally tally = screen.tally(index_of);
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

// Sixteen elements to a vector need more registers. src/backend/bulk/reduce.rs sizes the grid to match.
__device__ constexpr u32 blocks_per_sm(Dtype type) { return size_of(type) == 1 ? 3 : 4; }

// `judge_run` takes the job by address, which a kernel's parameter lacks, so each block keeps a copy.
#define COMPARE(NAME, T, BY_STEPS) \
    extern "C" __global__ void __launch_bounds__(THREADS, blocks_per_sm(T)) NAME(Job job, Exit exit) { \
        __shared__ Job shared; \
        if (threadIdx.x == 0) shared = job; \
        __syncthreads(); \
        compare_vectors<T, BY_STEPS>(job, shared, exit); \
    }
