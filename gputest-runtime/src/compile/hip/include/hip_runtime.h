// HIP's device language, in terms of CUDA's. A warp has 32 lanes.
#pragma once

#include <hip/hip_common.h>
#include <hip/hip_runtime_api.h>

#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, shared_bytes, stream, ...) \
    do { kernel<<<(grid), (block), (shared_bytes), (stream)>>>(__VA_ARGS__); } while (0)

// CUDA's headers still declare the warp functions with no mask, for cards before sm_70. So ours have other names.
#define __shfl __gputest_shfl
#define __shfl_up __gputest_shfl_up
#define __shfl_down __gputest_shfl_down
#define __shfl_xor __gputest_shfl_xor
#define GPUTEST_HIP_SHUFFLE(name)                                                           \
    template <class T> __device__ __forceinline__ auto name(T value, int lane, int width = 32) \
        -> decltype(name##_sync(0u, value, lane, width)) {                                  \
        return name##_sync(0xffffffffu, value, lane, width);                                \
    }
GPUTEST_HIP_SHUFFLE(__shfl)
GPUTEST_HIP_SHUFFLE(__shfl_up)
GPUTEST_HIP_SHUFFLE(__shfl_down)
GPUTEST_HIP_SHUFFLE(__shfl_xor)
#undef GPUTEST_HIP_SHUFFLE

#define __all(...) __all_sync(0xffffffffu, __VA_ARGS__)
#define __ballot(...) static_cast<unsigned long long>(__ballot_sync(0xffffffffu, __VA_ARGS__))
#define __ballot64(...) __ballot(__VA_ARGS__)
#define __match_any(...) static_cast<unsigned long long>(__match_any_sync(0xffffffffu, __VA_ARGS__))
#define __match_all(...) static_cast<unsigned long long>(__match_all_sync(0xffffffffu, __VA_ARGS__))

// libcu++ has a struct called __any, with a constructor, so this one is only renamed.
#define __any __gputest_any
__device__ __forceinline__ int __any(int predicate) { return __any_sync(0xffffffffu, predicate); }

__device__ __forceinline__ unsigned __lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}
__device__ __forceinline__ unsigned long long __lanemask_eq() { return 1u << __lane_id(); }
__device__ __forceinline__ unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }
__device__ __forceinline__ unsigned long long __lanemask_gt() { return ~1u << __lane_id(); }

// On AMD's cards these choose between an instruction and a loop. NVIDIA's have one way, which is always safe.
#define GPUTEST_HIP_ATOMICS(T, Bits, to_bits, from_bits)                                                       \
    __device__ __forceinline__ T unsafeAtomicAdd(T* address, T value) { return atomicAdd(address, value); }    \
    __device__ __forceinline__ T safeAtomicAdd(T* address, T value) { return atomicAdd(address, value); }      \
    GPUTEST_HIP_EXTREME(unsafeAtomicMin, <, T, Bits, to_bits, from_bits)                                       \
    GPUTEST_HIP_EXTREME(unsafeAtomicMax, >, T, Bits, to_bits, from_bits)                                       \
    GPUTEST_HIP_EXTREME(safeAtomicMin, <, T, Bits, to_bits, from_bits)                                         \
    GPUTEST_HIP_EXTREME(safeAtomicMax, >, T, Bits, to_bits, from_bits)
#define GPUTEST_HIP_EXTREME(name, beats, T, Bits, to_bits, from_bits)                          \
    __device__ __forceinline__ T name(T* address, T value) {                                   \
        Bits old = *reinterpret_cast<volatile Bits*>(address);                                 \
        while (value beats from_bits(old)) {                                                   \
            const Bits assumed = old;                                                          \
            old = atomicCAS(reinterpret_cast<Bits*>(address), assumed, (Bits)to_bits(value));  \
            if (old == assumed) break;                                                         \
        }                                                                                      \
        return from_bits(old);                                                                 \
    }
GPUTEST_HIP_ATOMICS(float, unsigned, __float_as_uint, __uint_as_float)
GPUTEST_HIP_ATOMICS(double, unsigned long long, __double_as_longlong, __longlong_as_double)
#undef GPUTEST_HIP_ATOMICS
#undef GPUTEST_HIP_EXTREME

__device__ __forceinline__ void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }
