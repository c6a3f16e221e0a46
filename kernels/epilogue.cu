// The end of a matrix product: a tile of f32 accumulators leaves the registers that tensor cores would hold it in,
// passes through shared memory, and is stored by rows in another type.
#include "epilogue.cuh"

constexpr int THREADS = 128;

// Four warps, in WARP_ROWS x WARP_COLUMNS, take turns at square instruction tiles of side MMA.
template <class Out_, int WARP_ROWS_, int WARP_COLUMNS_, int MMA_> struct Tile {
    using Out = Out_;
    static constexpr int WARP_ROWS = WARP_ROWS_, WARP_COLUMNS = WARP_COLUMNS_, MMA = MMA_;
    static_assert(WARP_ROWS * WARP_COLUMNS * 32 == THREADS, "a block has four warps");

    // A patch is one instruction tile from each warp.
    static constexpr int PATCH_ROWS = WARP_ROWS * MMA, PATCH_COLUMNS = WARP_COLUMNS * MMA;
    static constexpr int PATCHES_ACROSS = SIDE / PATCH_COLUMNS, PATCHES = SIDE / PATCH_ROWS * PATCHES_ACROSS;
    static constexpr int REGISTERS = MMA * MMA / 32;

    static __device__ int2 origin(int patch) {
        return {patch % PATCHES_ACROSS * PATCH_COLUMNS, patch / PATCHES_ACROSS * PATCH_ROWS};
    }

    // Where this thread's register r lies in a patch. As in mma.sync, a lane holds two neighbours of each 8 x 8 square.
    static __device__ int2 place(int r) {
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, square = r / 2, squares_down = MMA / 8;
        return {warp % WARP_COLUMNS * MMA + square / squares_down * 8 + lane % 4 * 2 + r % 2,
                warp / WARP_COLUMNS * MMA + square % squares_down * 8 + lane / 4};
    }
};

template <class Tile, class Store> __device__ void shuffle(const float* in, Store store) {
    float accumulators[Tile::PATCHES][Tile::REGISTERS];
    for (int patch = 0; patch < Tile::PATCHES; ++patch) {
        const int2 origin = Tile::origin(patch);
        for (int r = 0; r < Tile::REGISTERS; ++r) {
            const int2 at = Tile::place(r);
            accumulators[patch][r] = in[(origin.y + at.y) * SIDE + origin.x + at.x];
        }
    }

    // The extra column spreads a column's elements over the banks.
    __shared__ float staged[Tile::PATCH_ROWS][Tile::PATCH_COLUMNS + 1];
#pragma unroll 1
    for (int patch = 0; patch < Tile::PATCHES; ++patch) {
        for (int r = 0; r < Tile::REGISTERS; ++r) {
            const int2 at = Tile::place(r);
            staged[at.y][at.x] = accumulators[patch][r];
        }
        __syncthreads();
        const int2 origin = Tile::origin(patch);
#pragma unroll 1
        for (int i = threadIdx.x; i < Tile::PATCH_ROWS * Tile::PATCH_COLUMNS; i += THREADS) {
            const int y = i / Tile::PATCH_COLUMNS, x = i % Tile::PATCH_COLUMNS;
            store(origin.y + y, origin.x + x, staged[y][x]);
        }
        __syncthreads();
    }
}

template <class Tile>
__global__ void epilogue(const float* in, typename Tile::Out* out, Scales scales, const float* rows,
                         const float* columns) {
    shuffle<Tile>(in, [&](int row, int column, float value) {
        out[row * SIDE + column] = typename Tile::Out(scaled(value, row, column, scales, rows, columns));
    });
}

// Faulty: every value arrives, in the wrong place.
template <class Tile> __global__ void transposing(const float* in, typename Tile::Out* out) {
    shuffle<Tile>(in, [&](int row, int column, float value) { out[column * SIDE + row] = typename Tile::Out(value); });
}

// Faulty: the last element is never stored.
template <class Tile> __global__ void skipping_one(const float* in, typename Tile::Out* out) {
    shuffle<Tile>(in, [&](int row, int column, float value) {
        if (row + column < 2 * (SIDE - 1)) out[row * SIDE + column] = typename Tile::Out(value);
    });
}

// Faulty: the first two elements change places. Their values are neighbours, which a narrow type cannot tell apart.
template <class Tile> __global__ void swapping_two(const float* in, typename Tile::Out* out) {
    shuffle<Tile>(in, [&](int row, int column, float value) {
        out[row * SIDE + (row == 0 && column < 2 ? 1 - column : column)] = typename Tile::Out(value);
    });
}
