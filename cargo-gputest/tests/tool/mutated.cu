// mutants.rs expects a mutant of each kind here.
#include <cuda_fp16.h>

// Each block adds the total of its 64 values to `*total`.
extern "C" __global__ void add_up(const int* x, int* total, int n) {
    __shared__ int values[64];
    int i = blockIdx.x * 64 + threadIdx.x;
    values[threadIdx.x] = 0;
    if (i < n)
        values[threadIdx.x] = x[i];
    __syncthreads();
    if (threadIdx.x == 0) {  // Any thread would do. gputest: no mutants
        int sum = 0;
        for (int j = 0; j < blockDim.x; ++j) sum += values[j];
        atomicAdd(total, sum);
    }
}

extern "C" __global__ void mix(const int* a, const int* b, int* y) {
    int i = threadIdx.x;
    int larger = max(a[i], b[i]);
    int common = a[i] & b[i];
    y[i] = larger * common + 5;
}

extern "C" __global__ void scale_halves(const __half* x, __half* y, float* z) {
    y[threadIdx.x] = x[threadIdx.x] * x[0];
    z[threadIdx.x] = 0.25f * float(x[threadIdx.x]) + float(x[1]);
}

// The second block waits for the first.
extern "C" __global__ void hand_over(int* x, int* flag) {
    __shared__ int staged;
    if (blockIdx.x == 0) {  // Either block would do. gputest: no mutants
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(int(__cvta_generic_to_shared(&staged))), "l"(x) : "memory");
        asm volatile("cp.async.wait_all;" ::: "memory");
        x[1] = staged;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicCAS(flag, 1, 2) != 1) {}
        __threadfence();
        x[2] = x[1];
    }
}

// gputest: no mutants
extern "C" __global__ void spared(int* x) {
    x[threadIdx.x] += 3;
}
