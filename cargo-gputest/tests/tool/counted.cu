// coverage.rs has the counts of these lines, worked out from the source.
#include <cuda_fp16.h>

__device__ __forceinline__ float squared(float value) {
    return value * value;
}

template <class T> __global__ void square(const T* x, T* y, int n, int mode) {
    int i = 4 * threadIdx.x;
    if (i + 4 <= n) {
        y[i] = squared(x[i]);
        y[i + 1] = squared(x[i + 1]);
        y[i + 2] = squared(x[i + 2]);
        y[i + 3] = squared(x[i + 3]);
    } else {
        for (; i < n; ++i)
            y[i] = squared(x[i]);
    }
    if (mode == 7)
        y[0] = 0;
}

__global__ void clamp(const float* x, float* y, float limit) {
    float value = x[threadIdx.x];
    if (value > limit) {
        value = value * 0.5f + limit;
    }
    y[threadIdx.x] = value;
}

__global__ void sum(const float* x, float* y, int n) {
    float total = 0;
    for (int i = 0; i < n; ++i)
        total += x[i];
    *y = total;
}

__global__ void never_launched(int* x) {
    *x = 1;
}

template <class T> __global__ void never_instantiated(T* x) {
    *x = 1;
}

// The optimiser works out an address for every case, and a square for two lines, at lines that do not run.
__global__ void shared_work(const float* x, float* y, int mode) {
    float value = x[threadIdx.x];
    switch (mode) {
    case 0:
        y[threadIdx.x] = value + 1;
        break;
    case 1:
        y[threadIdx.x] = expf(value);
        break;
    default:
        y[threadIdx.x] = 0;
    }
    float kept = value;
    if (value > 50)
        kept = value * value;
    y[threadIdx.x + 8] = kept + value * value;
}
