// The end of a matrix product on Hopper: a tile of f32 accumulators leaves the registers that wgmma would hold it in,
// is laid out in swizzled shared memory in another type, and is stored by TMA.
#include "../epilogue.cuh"
#include "tma.cuh"
#include "warpgroup.cuh"

// The warpgroups take turns at bands of 64 rows. A patch is as much of a band as TMA stores at once: ROW_BYTES of each row.
template <class Out_, int WARPGROUPS_, int ROW_BYTES_> struct WarpgroupTile {
    using Out = Out_;
    static constexpr int WARPGROUPS = WARPGROUPS_, ROW_BYTES = ROW_BYTES_;
    static constexpr int PATCH_ROWS = 64, PATCH_COLUMNS = ROW_BYTES / sizeof(Out);

    // Where an element lies in a patch. TMA's swizzle permutes the 16-byte chunks of a row by the number of its 128-byte line.
    static __device__ int offset(int row, int column) {
        const int plain = row * ROW_BYTES + column * int(sizeof(Out));
        return plain ^ (plain / 128 % (ROW_BYTES / 16) * 16);
    }
};

// Writes the warp's 16 x 16 values that start at `left`, of which each lane has eight.
template <class Tile> __device__ void write_square(char* patch, int left, const typename Tile::Out* values) {
    if constexpr (sizeof(*values) == 2) {
        unsigned pairs[4];
        memcpy(pairs, values, sizeof pairs);
        // Each lane gives the address of one row of one of the four 8 x 8 matrices.
        const int lane = threadIdx.x % 32, warp = threadIdx.x % WARPGROUP / 32;
        const char* row = patch + Tile::offset(warp * 16 + lane % 16, left + lane / 16 * 8);
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     ::"r"(shared(row)), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]) : "memory");
    } else {
        // Hopper's stmatrix has no 8-bit form.
        for (int i = 0; i < 8; ++i) memcpy(patch + Tile::offset(row_of(i), left + column_of(i)), &values[i], 1);
    }
}

template <class Tile>
__global__ void epilogue(const float* in, const __grid_constant__ CUtensorMap out, Scales scales, const float* rows,
                         const float* columns) {
    __shared__ alignas(1024) char patches[Tile::WARPGROUPS][Tile::PATCH_ROWS * Tile::ROW_BYTES];
    const int warpgroup = threadIdx.x / WARPGROUP;
    const bool is_leader = threadIdx.x % WARPGROUP == 0;
#pragma unroll 1
    for (int top = warpgroup * Tile::PATCH_ROWS; top < SIDE; top += Tile::WARPGROUPS * Tile::PATCH_ROWS) {
        typename Tile::Out values[SIDE / 2];
#pragma unroll 1
        for (int i = 0; i < SIDE / 2; ++i) {
            const int row = top + row_of(i), column = column_of(i);
            values[i] = typename Tile::Out(scaled(in[row * SIDE + column], row, column, scales, rows, columns));
        }
#pragma unroll 1
        for (int left = 0; left < SIDE; left += Tile::PATCH_COLUMNS) {
#pragma unroll 1
            for (int x = 0; x < Tile::PATCH_COLUMNS; x += 16) write_square<Tile>(patches[warpgroup], x, &values[(left + x) / 2]);
            fence_for_tma();
            __syncthreads();
            if (is_leader) store_tile(out, left, top, patches[warpgroup]);
            wait_for_stores();
            __syncthreads();
        }
    }
}
