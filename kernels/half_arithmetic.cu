// The arithmetic of cuda_fp16.h and cuda_bf16.h, one value at a time and in pairs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "half_operations.cuh"

template <class T> struct Pair;
template <> struct Pair<__half> { using Type = __half2; };
template <> struct Pair<__nv_bfloat16> { using Type = __nv_bfloat162; };

// A thread takes LANES neighbours, which is one or two.
template <class T, int LANES> __global__ void apply(int op, const T* a, const T* b, T* out, int n) {
    using P = typename Pair<T>::Type;
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i * LANES >= n) return;
    if constexpr (LANES == 1) {
        out[i] = on_one(op, a[i], b[i]);
    } else {
        reinterpret_cast<P*>(out)[i] = on_pair(op, reinterpret_cast<const P*>(a)[i], reinterpret_cast<const P*>(b)[i]);
    }
}

// Faulty: two terms of the series, which stay within 10% of the sine from -1 to 1.
__global__ void sin_by_series(const __half* a, __half* out) {
    const float x = a[threadIdx.x];
    out[threadIdx.x] = x - x * x * x / 6;
}

// Faulty: both lanes add the low half of b.
__global__ void add_low(const __half2* a, const __half2* b, __half2* out) {
    out[threadIdx.x] = __hadd2(a[threadIdx.x], __low2half2(b[threadIdx.x]));
}

// Faulty: ties round away from zero.
__global__ void rint_away(const __half* a, __half* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = roundf(a[i]);
}
