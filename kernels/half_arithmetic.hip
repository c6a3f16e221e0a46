// The arithmetic of hip_fp16.h and hip_bf16.h, one value at a time and in pairs.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "half_operations.cuh"

template <class T> struct Pair;
template <> struct Pair<__half> { using Type = __half2; };
template <> struct Pair<__hip_bfloat16> { using Type = __hip_bfloat162; };

// A thread takes LANES neighbours, which is one or two.
template <class T, int LANES> __global__ void apply(int op, const T* a, const T* b, T* out, int n) {
    using P = typename Pair<T>::Type;
    const int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    if (i * LANES >= n) return;
    if constexpr (LANES == 1) {
        out[i] = on_one(op, a[i], b[i]);
    } else {
        reinterpret_cast<P*>(out)[i] = on_pair(op, reinterpret_cast<const P*>(a)[i], reinterpret_cast<const P*>(b)[i]);
    }
}

// Faulty: the product is cut short, and not rounded to nearest.
__global__ void product_towards_zero(const __half* a, const __half* b, __half* out) {
    out[hipThreadIdx_x] = __float2half_rz(__half2float(a[hipThreadIdx_x]) * __half2float(b[hipThreadIdx_x]));
}
