// HIP gives half precision the names that CUDA does.
#pragma once

#include <cuda_fp16.h>
#include <hip/hip_runtime.h>

__device__ __forceinline__ __half unsafeAtomicAdd(__half* address, __half value) { return atomicAdd(address, value); }
__device__ __forceinline__ __half2 unsafeAtomicAdd(__half2* address, __half2 value) { return atomicAdd(address, value); }
