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
INLINE int sign_word(float value) { return __float_as_int(value); }
INLINE int sign_word(double value) { return __double2hiint(value); }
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

INLINE uint4 load_vector(u64 address) { return __ldg((const uint4*)address); }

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
    typedef typename Choose<T == F64, double, float>::Type Real;
    // Real holds every value of T exactly, unless T is one of these.
    static constexpr bool IS_INT32 = T == I32 || T == U32;
    static constexpr u32 WORDS = 16 / sizeof(Word), LANES = sizeof(Word) / SIZE, LEN = 16 / SIZE;
    // The lowest and the highest bit of each lane.
    static constexpr Word LOW = ~Word(0) / Word(all_bits(T)), HIGH = LOW << (BITS - 1);
    // A decoded value is this fraction of the true one.
    static constexpr double SCALE = T == E4M3 ? 1.0 / 256 : 1.0;
    // Where Real has no more range than T, a reference is lifted out of the subnormals before it is inverted, and
    // must then be small enough that its reciprocal is normal. That also keeps a difference from overflowing.
    static constexpr bool FULL_RANGE = T == F64 || T == F32 || T == BF16;
    static constexpr double LIFT = !FULL_RANGE ? 1.0 : T == F64 ? 0x1p54 : 0x1p24;
    // The ordinal of the least reference that is too large for that, or is not finite.
    static constexpr Word LIMIT = first_special(T) - (FULL_RANGE ? u64(T == F64 ? 64 : 28) << mantissa_bits(T) : 0);

    union {
        uint4 vector;
        Word words[WORDS];
    };

    // A narrow integer comes out as `OFFSET` more than its value, from a float whose last bits are the integer's own.
    static constexpr double OFFSET = is_float(T) ? 0.0 : 0x1p23 + (T < U8 ? sign_bit(T) : 0);

    INLINE Real decode(u32 index) const {
        Word word = words[index / LANES];
        u32 lane = index % LANES;
        if constexpr (T == F64) return from_bits(word);
        else if constexpr (T == F32) return __uint_as_float(word);
        else if constexpr (T == BF16) return __uint_as_float(lane == 0 ? word << 16 : word & 0xffff0000);
        else if constexpr (T == F16) return half_of(word, lane);
        else if constexpr (T == E5M2) return half_of(__byte_perm(word, 0, lane % 2 == 0 ? 0x2404 : 0x3414), lane / 2);
        else if constexpr (T == E4M3) {
            // Adding the sign to itself moves it past the exponent bit that an f16 has and an e4m3 lacks.
            u32 pair = __byte_perm(word, 0, lane % 2 == 0 ? 0x4240 : 0x4341), moved;
            asm("mad.lo.u32 %0, %1, 128, %2;" : "=r"(moved) : "r"(pair & 0x00800080), "r"(pair * 128));
            return half_of(moved, lane / 2);
        } else {
            word ^= T < U8 ? HIGH : 0;
            return __uint_as_float(__byte_perm(word, 0x4b000000, SIZE == 1 ? 0x7440 + lane : 0x7410 + 0x22 * lane));
        }
    }

    // Of a 32-bit integer.
    INLINE u32 distance(u32 index, u32 to) const { return T == I32 ? __sad(words[index], to, 0) : __usad(words[index], to, 0); }

    INLINE Real error(const Packed& reference, u32 index) const {
        if constexpr (IS_INT32) return distance(index, reference.words[index]);
        else return fabs(decode(index) - reference.decode(index));
    }

    INLINE Real magnitude(u32 index) const {
        if constexpr (IS_INT32) return distance(index, 0);
        else return fabs(is_float(T) ? decode(index) : decode(index) - Real(OFFSET));
    }

    // The high bit of each lane that holds a float further than `ordinal` from zero, among other bits.
    INLINE Word above(u32 word, Word ordinal) const {
        return is_float(T) ? (words[word] & ~HIGH) + (~HIGH - ordinal * LOW) : 0;
    }

    // The ordinal of the float that is furthest from zero.
    INLINE Word max_ordinal() const {
        Word largest = 0;
#pragma unroll
        for (u32 i = 0; i < LEN; i++) largest = max(largest, (words[i / LANES] & ~HIGH) << i % LANES * BITS);
        return largest >> (LANES - 1) * BITS;
    }

    // The high bit of each lane that is more than `steps` floats from its reference, among other bits. `steps` is below
    // the sign bit.
    INLINE Word beyond(const Packed& reference, u32 word, Word steps) const {
        Word a = words[word] & ~HIGH, r = reference.words[word] & ~HIGH, slack = ~HIGH - steps * LOW;
        Word up = a + HIGH - r, down = r + HIGH - a, across = a + r, opposed = words[word] ^ reference.words[word];
        Word alike = (up & ((up & ~HIGH) + slack)) | (down & ((down & ~HIGH) + slack));
        return (opposed & (across | ((across & ~HIGH) + slack))) | (~opposed & alike);
    }

    // Takes the 16 bytes that start `offset` bytes into `low`, and run on into `high`.
    INLINE void splice(uint4 low, uint4 high, u32 offset) {
        auto take = [&](u32 a, u32 b, u32 c, u32 d, u32 e) {
            u32 shift = SIZE < 4 ? offset % 4 * 8 : 0;
            vector = {__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift), __funnelshift_r(c, d, shift),
                      __funnelshift_r(d, e, shift)};
        };
        switch (offset / 4) {
        case 0: return take(low.x, low.y, low.z, low.w, high.x);
        case 1: return take(low.y, low.z, low.w, high.x, high.y);
        case 2: return take(low.z, low.w, high.x, high.y, high.z);
        default: return take(low.w, high.x, high.y, high.z, high.w);
        }
    }
};

// One thread's statistics over the vectors that it could decide. It meets them in order.
template <Dtype T, bool BY_STEPS> struct Screen {
    typedef Packed<T> Vector;
    typedef typename Vector::Word Word;
    typedef typename Vector::Real Real;

    Real max_error = 0, max_ratio = 0, max_reference = 0, needed = 0, worst_error = 0;
    // For floats and 32-bit integers this stands in for `max_reference`, as it is cheaper or more exact.
    Word max_ordinal = 0;
    // `first` and `worst` are the tickets of those mismatches' vectors.
    u32 mismatches = 0, first = ~0u, worst = 0;

    // False if the vector is in doubt, and so has not been counted.
    INLINE bool decide(const Job& job, const Vector& a, const Vector& r, u32 ticket) {
        Word special = 0, larger_reference = 0, wrong[Vector::WORDS], any_wrong = 0;
#pragma unroll
        for (u32 word = 0; word < Vector::WORDS; word++) {
            wrong[word] = a.above(word, first_special(T) - 1);
            special |= wrong[word];
            if (BY_STEPS) wrong[word] |= a.beyond(r, word, Word(job.steps));
            any_wrong |= wrong[word];
            larger_reference |= r.above(word, max_ordinal);
        }
        // Records soon become rare, and to rule one out costs less than to keep a maximum.
        if (larger_reference & Vector::HIGH) {
            if (r.max_ordinal() >= Vector::LIMIT) return false;
            max_ordinal = r.max_ordinal();
        }

        const Edge<Real>& edge = edge_in(job, Real());
        Real errors[Vector::LEN], needs[Vector::LEN], error = max_error, ratio = max_ratio, need = 0;
        // The reciprocal is approximate, so a ratio must be clearly larger to count as a record.
        Real record = ratio * Real(1 + 0x1p-19);
        int larger_ratio = 0;
#pragma unroll
        for (u32 i = 0; i < Vector::LEN; i++) {
            errors[i] = a.error(r, i);
            needs[i] = fma_up(-edge.rtol, r.magnitude(i), errors[i]);
            error = larger(error, errors[i]);
            larger_ratio |= sign_word(fma(record, r.magnitude(i), -errors[i]));
            if constexpr (Vector::IS_INT32) max_ordinal = max(max_ordinal, r.distance(i, 0));
            else if constexpr (!is_float(T)) max_reference = larger(max_reference, r.magnitude(i));
            if (!BY_STEPS) need = i == 0 ? needs[0] : larger(need, needs[i]);
        }
        if (larger_ratio < 0) {
            Real lifted = 0;
#pragma unroll
            for (u32 i = 0; i < Vector::LEN; i++) {
                lifted = larger(lifted, errors[i] * reciprocal(r.magnitude(i) * Real(Vector::LIFT)));
            }
            ratio = larger(ratio, lifted * Real(Vector::LIFT));
        }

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
        if (!BY_STEPS) needed = larger(needed, need);
        return true;
    }

    template <class IndexOf> INLINE Tally tally(IndexOf index_of) const {
        auto unscaled = [](Real value) { return to_bits(value / Vector::SCALE); };
        u64 reference = to_bits(is_float(T) ? to_double(T, max_ordinal) : Vector::IS_INT32 ? double(max_ordinal) : max_reference);
        return {mismatches, unscaled(worst_error), mismatches ? ~index_of(worst) : 0, mismatches ? ~index_of(first) : 0,
                unscaled(max_error), to_bits(max_ratio), reference, reference, 0, unscaled(needed)};
    }
};

// The most vectors that one lane takes from a tile. A ticket is a tile's number times this, plus the vector's.
constexpr u32 TURNS = 8;

// A warp's share of one line, as one of its lanes sees it. Vectors are aligned on the actual side.
template <Dtype T> struct Tile {
    // The lane's first vector. Each of its others lies 32 vectors on.
    u64 index, actual, expected;
    int turns;
    // How many elements of the line come before its vectors, and how many after.
    u32 head, tail;

    INLINE Tile(const Job& job, u32 tile) {
        constexpr u32 SIZE = size_of(T), LEN = 16 / SIZE;
        u32 lane = threadIdx.x % 32, line = 0, column = tile, outer = job.outer;
        actual = job.actual.address, expected = job.expected.address;
        if (tile >= job.line_tiles) {
            line = tile / job.line_tiles, column = tile % job.line_tiles;
            actual += line / outer * job.actual.stride + line % outer * job.actual.ld;
            expected += line / outer * job.expected.stride + line % outer * job.expected.ld;
        }
        head = (-actual & 15) / SIZE, tail = (job.inner - head) % LEN;
        u64 vectors = (job.inner - head) / LEN, start = u64(column) * job.tile_vectors, offset = head + (start + lane) * LEN;
        index = line * job.inner + offset, actual += offset * SIZE, expected += offset * SIZE;
        turns = (int(min(i64(vectors - start), i64(job.tile_vectors))) + 31 - int(lane)) >> 5;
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
    if (!job.seek_poison) return false;
    bool found = false;
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        u32 poison = job.actual.poison.word((address - job.actual.output) / 4 + i);
        found |= (a.words[i] != r.words[i]) & (a.words[i] == poison);
    }
    return found;
}

template <Dtype T, bool BY_STEPS> INLINE void compare_vectors(const Job& job, const Job& shared, const Exit& exit) {
    typedef Packed<T> Vector;
    constexpr u32 WARPS = THREADS / 32, TURN_BYTES = 32 * 16;
    auto index_of = [&](u32 ticket) { return Tile<T>(job, ticket / TURNS).index + ticket % TURNS * 32 * Vector::LEN; };
    Screen<T, BY_STEPS> screen;
    Tally judged = {};
    u32 lines = u32(job.outer) * u32(job.batch), tiles = lines * job.line_tiles, lane = threadIdx.x % 32;
    u32 warp = blockIdx.x * WARPS + threadIdx.x / 32, warps = gridDim.x * WARPS;
#pragma unroll 1
    for (u32 line = warp; line < lines; line += warps) {
        Tile<T> tile(job, line * job.line_tiles);
        u64 end = lane < tile.head ? lane : job.inner - 1 - (lane - tile.head);
        if (lane < tile.head + tile.tail) judge_run<T>(shared, line * job.inner + end, 1, judged);
    }
#pragma unroll 1
    for (u32 number = warp; number < tiles; number += warps) {
        Tile<T> tile(job, number);
        u32 doubts = 0;
        // Two vectors of each side are in flight at once. Where only one is left, it is loaded twice.
#pragma unroll 1
        for (int turn = 0; turn < tile.turns; turn += 2, tile.actual += 2 * TURN_BYTES, tile.expected += 2 * TURN_BYTES) {
            u32 next = turn + 1 < tile.turns ? TURN_BYTES : 0;
            Vector a[2], r[2];
            u32 offset = tile.expected % 16;
            u64 expected = tile.expected - offset;
            a[0].vector = load_vector(tile.actual), a[1].vector = load_vector(tile.actual + next);
            r[0].vector = load_vector(expected), r[1].vector = load_vector(expected + next);
            if (offset != 0) {
                uint4 rest[2] = {load_vector(expected + 16), load_vector(expected + next + 16)};
                r[0].splice(r[0].vector, rest[0], offset), r[1].splice(r[1].vector, rest[1], offset);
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
