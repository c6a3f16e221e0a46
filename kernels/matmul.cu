// c = a * b for row-major matrices, in tiles of shared memory, with sums in f32.
#include "convert.cuh"

constexpr int TILE = 16;

// One block of TILE x TILE threads makes one tile of c, from the first `depth` columns of a.
template <class T> __device__ void product(const T* a, const T* b, T* c, int m, int n, int k, int depth) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;

    float sum = 0;
    for (int start = 0; start < depth; start += TILE) {
        a_tile[y][x] = row < m && start + x < k ? widen(a[row * k + start + x]) : 0.0f;
        b_tile[y][x] = column < n && start + y < k ? widen(b[(start + y) * n + column]) : 0.0f;
        __syncthreads();
        for (int i = 0; i < TILE; ++i) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = T(sum);
}

template <class T> __global__ void matmul(const T* a, const T* b, T* c, int m, int n, int k) {
    product(a, b, c, m, n, k, k);
}

// Faulty: the last row of tiles stops short of a ragged k.
template <class T> __global__ void matmul_dropping_a_tile(const T* a, const T* b, T* c, int m, int n, int k) {
    product(a, b, c, m, n, k, blockIdx.y + 1 == gridDim.y ? k / TILE * TILE : k);
}
