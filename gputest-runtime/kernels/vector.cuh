// Comparison of two sides of one type, 16 bytes at a time. What the screen leaves in doubt goes to `judge`.
#pragma once

#include "rule.cuh"
#include "screen.cuh"

INLINE uint4 load_vector(u64 address) { return __ldg((const uint4*)address); }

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
        u64 vectors = (job.inner - head) / LEN, start = u64(column) * job.tile_vectors;
        u64 offset = head + (start + lane) * LEN;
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
        for (int turn = 0; turn < tile.turns; turn += 2) {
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
            tile.actual += 2 * TURN_BYTES, tile.expected += 2 * TURN_BYTES;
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
