// wgmma, by which the four warps of a warpgroup multiply tiles in shared memory while they go on.
#pragma once

#include <cuda_fp16.h>

#include "mbarrier.cuh"
#include "warpgroup.cuh"

// A thread's part of a 64 x 64 tile of sums.
using Accumulators = float[32];

// The descriptor of a matrix with rows of 64 bytes, as TMA's 64-byte swizzle leaves it.
__device__ unsigned long long describe(const __half* first) {
    constexpr unsigned long long EIGHT_ROWS = 8 * 64, SWIZZLE_64 = 2;
    return (shared(first) & 0x3ffff) >> 4 | EIGHT_ROWS >> 4 << 32 | SWIZZLE_64 << 62;
}

#define FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define ALL(d) FOUR(d, 0), FOUR(d, 4), FOUR(d, 8), FOUR(d, 12), FOUR(d, 16), FOUR(d, 20), FOUR(d, 24), FOUR(d, 28)

// Orders this thread's accesses to the accumulators before the products that follow. Here and in the wait, naming them keeps
// the compiler from moving those accesses.
__device__ void fence_for_products(Accumulators& d) { asm volatile("wgmma.fence.sync.aligned;" : ALL(d)::"memory"); }

// Starts to add to `d` the product of `a` and the transpose of `b`, each of 64 rows and 16 columns.
__device__ void multiply(Accumulators& d, const __half* a, const __half* b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16"
                 " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21,"
                 " %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, %32, %33, 1, 1, 1, 0, 0;"
                 : ALL(d) : "l"(describe(a)), "l"(describe(b)) : "memory");
}

__device__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

__device__ void wait_for_all_but_the_last_commit() { asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory"); }

__device__ void wait_for_products(Accumulators& d) { asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL(d)::"memory"); }
