// How the four warps of a warpgroup hold wgmma's accumulators, which are 64 rows of a matrix.
#pragma once

constexpr int WARPGROUP = 128;

// Where this thread's accumulator `i` lies. A warp has 16 rows, and a lane has two neighbours in each 8 x 8 square of them.
__device__ int row_of(int i) { return threadIdx.x % WARPGROUP / 32 * 16 + i / 2 % 2 * 8 + threadIdx.x % 32 / 4; }
__device__ int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }
