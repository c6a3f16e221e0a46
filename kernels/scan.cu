// Inclusive scans, built on a scan of each warp, of which a block's last may be ragged.
#include "convert.cuh"

// tests/suites/scans/op.rs has the same order.
enum Op { Add, Max, Min };

template <class T> __device__ T combine(int op, T a, T b) {
    if (op == Add) return a + b;
    return (op == Max ? a < b : b < a) ? b : a;
}

template <class T> __device__ T scan_warp(int op, T value, int reach = 32) {
    const unsigned threads_left = blockDim.x - threadIdx.x / 32 * 32;
    const unsigned present = threads_left >= 32 ? ~0u : (1u << threads_left) - 1;
    for (int distance = 1; distance < reach; distance *= 2) {
        const T below = __shfl_up_sync(present, value, distance);
        if (threadIdx.x % 32 >= distance) value = combine(op, below, value);
    }
    return value;
}

// Scans each block's part of x, and gives each part's total unless `totals` is null. x and y may be the same.
template <class T> __global__ void scan_blocks(int op, const T* x, T* y, T* totals, int n) {
    __shared__ T warp_totals[32];
    const int i = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32;
    // What a thread past the end holds reaches no result before it.
    T value = scan_warp(op, i < n ? x[i] : T(0));
    if (threadIdx.x % 32 == 31) warp_totals[warp] = value;
    __syncthreads();
    if (i >= n) return;
    for (int before = warp - 1; before >= 0; --before) value = combine(op, warp_totals[before], value);
    y[i] = value;
    if (totals && (i == n - 1 || threadIdx.x == blockDim.x - 1)) totals[blockIdx.x] = value;
}

// Completes the scan, given the scanned totals of the blocks.
template <class T> __global__ void carry(int op, const T* totals, T* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (blockIdx.x > 0 && i < n) y[i] = combine(op, totals[blockIdx.x - 1], y[i]);
}

// Faulty: it leaves out the last doubling, so lanes from 16 up miss the start of the warp.
__global__ void sum_of_short_reach(const int* x, int* y) { y[threadIdx.x] = scan_warp(Add, x[threadIdx.x], 16); }

// Faulty: each value passes through 32 bits.
__global__ void sum_in_32_bits(const long long* x, long long* y) {
    y[threadIdx.x] = scan_warp(Add, int(x[threadIdx.x]));
}

// Faulty: the last lane multiplies by zero over zero.
template <class T> __global__ void sum_ending_in_nan(const T* x, T* y) {
    const float lanes_after = blockDim.x - 1 - threadIdx.x;
    y[threadIdx.x] = T(widen(scan_warp(Add, x[threadIdx.x])) * (lanes_after / lanes_after));
}
