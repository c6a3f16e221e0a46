#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T>
__global__ void scale(float factor, const T* x, T* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = T(factor * float(x[i]));
}
