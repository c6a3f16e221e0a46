// The softmax of each row of a row-major matrix, computed in f32. One warp takes one row.
#include <math.h>

#include "convert.cuh"

template <class Combine> __device__ float across_warp(float value, Combine combine) {
    for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

template <class T> __global__ void softmax(const T* x, T* y, int columns) {
    x += blockIdx.x * columns;
    y += blockIdx.x * columns;

    float largest = -INFINITY;
    for (int i = threadIdx.x; i < columns; i += 32) largest = fmaxf(largest, widen(x[i]));
    largest = across_warp(largest, [](float a, float b) { return fmaxf(a, b); });

    float sum = 0;
    for (int i = threadIdx.x; i < columns; i += 32) sum += expf(widen(x[i]) - largest);
    sum = across_warp(sum, [](float a, float b) { return a + b; });

    for (int i = threadIdx.x; i < columns; i += 32) y[i] = T(expf(widen(x[i]) - largest) / sum);
}
