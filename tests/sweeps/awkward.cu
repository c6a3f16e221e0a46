// Each kernel is right on ordinary sizes and data. With FAULTY, it is wrong on some awkward input.
#include <math.h>

constexpr bool faulty = FAULTY;

template <class Combine> __device__ float across_warp(float value, Combine combine) {
    for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

__device__ float warp_max(float value) {
    return across_warp(value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ float warp_sum(float value) {
    return across_warp(value, [](float a, float b) { return a + b; });
}

// Each thread moves four elements.
__global__ void copy_with_a_tail(const float* x, float* y, int n) {
    int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (i + 4 <= n) *(float4*)(y + i) = *(const float4*)(x + i);
    else if (!faulty) for (; i < n; ++i) y[i] = x[i];
}

__global__ void copy_from_an_offset(const float* x, float* y, int n) {
    int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    bool is_aligned = faulty || (size_t)x % sizeof(float4) == 0;
    if (is_aligned && i + 4 <= n) *(float4*)(y + i) = *(const float4*)(x + i);
    else for (int end = min(i + 4, n); i < end; ++i) y[i] = x[i];
}

// One block of 128 threads.
__global__ void copy_in_one_block(const float* x, float* y, int n) {
    for (int i = threadIdx.x; i < n; i += faulty ? n : blockDim.x) y[i] = x[i];
}

// One warp, and a tile of shared memory.
__global__ void copy_through_a_tile(const float* x, float* y, int n) {
    __shared__ float tile[1024];
    for (int start = 0; start < n; start += 1024) {
        int len = min(n - start, 1024);
        for (int i = threadIdx.x; i < len; i += 32) tile[i] = x[(faulty ? 0 : start) + i];
        for (int i = threadIdx.x; i < len; i += 32) y[start + i] = tile[i];
    }
}

// The rows go along the grid's second dimension, which ends at 65,535.
__global__ void copy_rows(const float* x, float* y, int rows, int columns) {
    for (int row = blockIdx.y; row < rows; row += faulty ? rows : gridDim.y)
        for (int i = threadIdx.x; i < columns; i += 32) y[row * columns + i] = x[row * columns + i];
}

// The kernels from here on have one warp.
__device__ float greatest(const float* x, int n, float start) {
    for (int i = threadIdx.x; i < n; i += 32) start = fmaxf(start, x[i]);
    return warp_max(start);
}

__global__ void max_of_nothing(const float* x, float* y, int n) {
    float value = greatest(x, n, faulty ? x[0] : -INFINITY);
    if (threadIdx.x == 0) *y = value;
}

__global__ void max_from_a_sentinel(const float* x, float* y, int n) {
    float value = greatest(x, n, faulty ? -1e4f : -INFINITY);
    if (threadIdx.x == 0) *y = value;
}

__global__ void first_of_the_greatest(const float* x, float* y, int n) {
    float value = greatest(x, n, -INFINITY), index = faulty ? 0 : -n;
    for (int i = threadIdx.x; i < n; i += 32)
        if (x[i] == value) index = fmaxf(index, faulty ? i : -i);
    index = fabsf(warp_max(index));
    if (threadIdx.x == 0) *y = index;
}

__global__ void sort_by_rank(const float* x, float* y, int n) {
    for (int i = threadIdx.x; i < n; i += 32) {
        int rank = 0;
        for (int j = 0; j < n; ++j) rank += x[j] < x[i] || (!faulty && x[j] == x[i] && j < i);
        y[rank] = x[i];
    }
}

__global__ void softmax_without_a_shift(const float* x, float* y, int n) {
    float shift = faulty ? 0 : greatest(x, n, -INFINITY), sum = 0;
    for (int i = threadIdx.x; i < n; i += 32) sum += expf(x[i] - shift);
    sum = warp_sum(sum);
    for (int i = threadIdx.x; i < n; i += 32) y[i] = expf(x[i] - shift) / sum;
}

// The sum is rescaled after each tile of 128, which gives a NaN while every value so far is minus infinity.
__global__ void softmax_by_tiles(const float* x, float* y, int n) {
    float shift = -INFINITY, sum = 0;
    for (int start = 0; start < n; start += 128) {
        int len = min(n - start, 128);
        float next = greatest(x + start, len, shift);
        if (!faulty && next == -INFINITY) continue;
        sum *= expf(shift - next);
        shift = next;
        for (int i = threadIdx.x; i < len; i += 32) sum += expf(x[start + i] - shift);
    }
    sum = warp_sum(sum);
    for (int i = threadIdx.x; i < n; i += 32) y[i] = expf(x[i] - shift) / sum;
}

// The mean of the squares less the square of the mean, which cancels unless the values are shifted first.
__global__ void variance(const float* x, float* y, int n) {
    float shift = faulty ? 0 : x[0], sum = 0, squares = 0;
    for (int i = threadIdx.x; i < n; i += 32) sum += x[i] - shift, squares += (x[i] - shift) * (x[i] - shift);
    sum = warp_sum(sum), squares = warp_sum(squares);
    if (threadIdx.x == 0) *y = squares / n - (sum / n) * (sum / n);
}
