#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#if !defined(__HIP_PLATFORM_NVIDIA__) || !defined(__HIPCC__) || defined(__CUDA_ARCH__) != defined(__HIP_DEVICE_COMPILE__)
#error "the platform's macros are wrong"
#endif

__global__ void coordinates(unsigned* out) {
    const unsigned all[] = {hipThreadIdx_x, hipThreadIdx_y, hipThreadIdx_z, hipBlockIdx_x, hipBlockIdx_y, hipBlockIdx_z,
                            hipBlockDim_x,  hipBlockDim_y,  hipBlockDim_z,  hipGridDim_x,  hipGridDim_y,  hipGridDim_z};
    if (threadIdx.x == 1 && threadIdx.y == 2 && threadIdx.z == 3 && blockIdx.x == 4 && blockIdx.y == 5 && blockIdx.z == 0) {
        for (int i = 0; i < 12; ++i) out[i] = all[i];
    }
}

__global__ void warp_functions(uint64_t* out) {
    const int lane = __lane_id();
    static_assert(sizeof(__ballot(1)) == 8, "a ballot has 64 bits");
    const uint64_t all[] = {
        (uint64_t)__shfl(lane, 5), (uint64_t)__shfl(lane, 1, 8), (uint64_t)__shfl_up(lane, 2), (uint64_t)__shfl_down(lane, 3),
        (uint64_t)__half2int_rn(__shfl_xor(__int2half_rn(lane), 1)), __ballot(lane % 2), (uint64_t)__any(lane == 7),
        (uint64_t)__all(lane != 7), __match_any(lane / 16), __lanemask_lt(), __lanemask_gt(), (uint64_t)warpSize,
    };
    for (int i = 0; i < 12; ++i) out[12 * lane + i] = all[i];
}

// With `waits` false, it is faulty.
__global__ void reverse(int* x, bool waits) {
    HIP_DYNAMIC_SHARED(int, staged)
    const auto block = cooperative_groups::this_thread_block();
    staged[block.thread_rank()] = x[hipThreadIdx_x];
    if (waits) block.sync();
    x[hipThreadIdx_x] = staged[hipBlockDim_x - 1 - hipThreadIdx_x];
}

template <class T> __global__ void total(const T* x, T* sum) {
    unsafeAtomicAdd(sum, x[hipThreadIdx_x]);
}

template <class T> __global__ void extremes(const T* x, T* out) {
    unsafeAtomicMin(out, x[hipThreadIdx_x]);
    safeAtomicMax(out + 1, x[hipThreadIdx_x]);
}

__global__ void old_bfloat16(const float* x, hip_bfloat16* rounded, hip_bfloat16* cut, hip_bfloat16* minus_square) {
    const int i = hipThreadIdx_x;
    rounded[i] = x[i];
    cut[i] = hip_bfloat16(x[i], hip_bfloat16::truncate);
    minus_square[i] = -rounded[i];
    minus_square[i] *= rounded[i];
}

__global__ void complex_product(hipFloatComplex* x) { *x = hipCmulf(hipConjf(*x), make_hipFloatComplex(0, 1)); }
