// HIP's functions on bfloat16 have the names of CUDA's, and only the types differ.
#pragma once

#include <cuda_bf16.h>
#include <hip/hip_runtime.h>

typedef __nv_bfloat16 __hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat162_raw __hip_bfloat162_raw;

__device__ __forceinline__ __hip_bfloat16 unsafeAtomicAdd(__hip_bfloat16* address, __hip_bfloat16 value) {
    return atomicAdd(address, value);
}
__device__ __forceinline__ __hip_bfloat162 unsafeAtomicAdd(__hip_bfloat162* address, __hip_bfloat162 value) {
    return atomicAdd(address, value);
}
