#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#define CHECK(call) do { const hipError_t status = (call); if (status != hipSuccess) return status; } while (0)

__constant__ float bias;

template <class T, int BLOCK> __global__ void add_up(const T* x, float* sum, int n) {
    const int i = hipBlockIdx_x * BLOCK + hipThreadIdx_x;
    float part = i < n ? float(x[i]) + bias : 0;
    for (int distance = warpSize / 2; distance > 0; distance /= 2) part += __shfl_down(part, distance);
    if (__lane_id() == 0) unsafeAtomicAdd(sum, part);
}

__global__ void divide(const float* sum, float* mean, int n) { *mean = *sum / n; }

// The mean of x + 1, by way of scratch memory and a second stream. With `clears` false, it is faulty.
template <class T> hipError_t mean_plus_one(const T* x, float* mean, int n, bool clears, hipStream_t stream) {
    const float one = 1;
    float* sum;
    hipStream_t other;
    hipEvent_t added;
    CHECK(hipMemcpyToSymbol(HIP_SYMBOL(bias), &one, sizeof one));
    CHECK(hipMalloc(&sum, sizeof(float)));
    CHECK(hipStreamCreate(&other));
    CHECK(hipEventCreateWithFlags(&added, hipEventDisableTiming));
    if (clears) CHECK(hipMemsetAsync(sum, 0, sizeof(float), other));
    hipLaunchKernelGGL(HIP_KERNEL_NAME(add_up<T, 64>), dim3((n + 63) / 64), dim3(64), 0, other, x, sum, n);
    CHECK(hipGetLastError());
    CHECK(hipEventRecord(added, other));
    CHECK(hipStreamWaitEvent(stream, added, 0));
    divide<<<1, 1, 0, stream>>>(sum, mean, n);
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipEventDestroy(added));
    CHECK(hipStreamDestroy(other));
    return hipFree(sum);
}

// Writes the size of a warp and the second element of x, by way of pinned memory.
hipError_t copy_about(const int* x, int* y) {
    int* pinned;
    CHECK(hipHostMalloc(&pinned, 2 * sizeof(int)));
    CHECK(hipDeviceGetAttribute(pinned, hipDeviceAttributeWarpSize, 0));
    CHECK(hipMemcpyDtoH(pinned + 1, (hipDeviceptr_t)(x + 1), sizeof(int)));
    CHECK(hipMemcpyWithStream(y, pinned, 2 * sizeof(int), hipMemcpyHostToDevice, 0));
    return hipHostFree(pinned);
}

// Faulty: a block has at most 1,024 threads.
void launch_too_wide(const float* sum, float* mean) { hipLaunchKernelGGL(divide, 1, 2048, 0, 0, sum, mean, 1); }
