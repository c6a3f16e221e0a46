#include <cooperative_groups.h>
#include <cuda_awbarrier_primitives.h>

#include "twin.cuh"

KERNEL(read_before_barrier) {
    __shared__ int tile[128];
    int i = threadIdx.x;
    tile[i] = 0;
    __syncthreads();
    tile[127 - i] = in[127 - i];  // <- here
    if (!faulty) __syncthreads();
    out[i] = tile[i];  // <- here
}

KERNEL(overwrite_before_barrier) {
    __shared__ int tile[128];
    int i = threadIdx.x, sum = 0;
    for (int pass = 0; pass < in[2]; ++pass) {
        tile[127 - i] = pass * in[127 - i];  // <- here
        __syncthreads();
        sum += tile[i];  // <- here
        if (!faulty) __syncthreads();
    }
    out[i] = sum;
}

KERNEL(trust_in_lockstep) {
    __shared__ int tile[128];
    int i = threadIdx.x;
    tile[i] = 0;
    __syncthreads();
    tile[i ^ in[1]] = in[i ^ 1];  // <- here
    if (!faulty) __syncwarp();
    out[i] = tile[i];  // <- here
}

KERNEL(shared_scalar) {
    __shared__ int slot;
    int i = threadIdx.x;
    if (!faulty) {
        out[i] = in[i];
        return;
    }
    slot = in[i];  // <- here
    out[i] = slot;
}

KERNEL(global_within_block) {
    int i = threadIdx.x;
    work[127 - i] = in[127 - i];  // <- here
    if (!faulty) __syncthreads();
    out[i] = work[i];  // <- here
}

KERNEL(global_across_blocks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i];
    if (threadIdx.x > 0) return;
    if (faulty) work[0] += 1;  // <- here
    else atomicAdd(work, 1);
}

KERNEL(atomic_against_plain) {
    __shared__ int count;
    int i = threadIdx.x;
    if (i == 0) count = 0;
    __syncthreads();
    atomicAdd(&count, 1);  // <- here
    if (!faulty) __syncthreads();
    if (i == 0) work[0] = count;  // <- here
    out[i] = in[i];
}

KERNEL(atomic_of_too_narrow_scope) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i];
    if (faulty) atomicAdd_block(work, 1);  // <- here
    else atomicAdd(work, 1);
}

// The block that finishes last gathers what the others wrote.
KERNEL(hand_off_without_fence) {
    __shared__ bool is_last;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    work[i] = in[i];  // <- here
    if (!faulty) __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(&work[255], 1) == gridDim.x - 1;
        if (!faulty) __threadfence();
    }
    __syncthreads();
    if (is_last)
        for (int k = threadIdx.x; k < 128; k += blockDim.x) out[k] = work[k];  // <- here
}

KERNEL(lock_without_fence) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i];
    if (threadIdx.x > 0) return;
    while (atomicCAS(&work[0], 0, 1) != 0) {}
    if (!faulty) __threadfence();
    work[1] += 1;  // <- here
    if (!faulty) __threadfence();
    atomicExch(&work[0], 0);
}

__device__ void publish(int* flag) {
    if (faulty) asm volatile("st.relaxed.gpu.s32 [%0], 1;" ::"l"(flag) : "memory");
    else asm volatile("st.release.gpu.s32 [%0], 1;" ::"l"(flag) : "memory");
}

__device__ int acquire(const int* flag) {
    int value;
    asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
    return value;
}

// A cooperative launch, so that the producer is sure to be running.
KERNEL(acquire_without_release) {
    int i = threadIdx.x;
    if (blockIdx.x == 1) {
        work[i] = in[i];  // <- here
        publish(&work[128 + i]);
    } else {
        while (!acquire(&work[128 + i])) {}
        out[i] = work[i];  // <- here
    }
}

KERNEL(mbarrier_not_awaited) {
    __shared__ __mbarrier_t barrier;
    __shared__ int tile[128];
    int i = threadIdx.x;
    tile[i] = 0;
    if (i == 0) __mbarrier_init(&barrier, 128);
    __syncthreads();
    tile[127 - i] = in[127 - i];  // <- here
    __mbarrier_token_t token = __mbarrier_arrive(&barrier);
    while (!faulty && !__mbarrier_test_wait(&barrier, token)) {}
    out[i] = tile[i];  // <- here
}

KERNEL(block_barrier_for_grid) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    work[127 - i] = in[127 - i];  // <- here
    if (faulty) cooperative_groups::this_thread_block().sync();
    else cooperative_groups::this_grid().sync();
    out[i] = work[i];  // <- here
}

KERNEL(same_value_write) {
    int i = threadIdx.x;
    if (faulty || i == 0) work[0] = 1;  // <- here
    out[i] = in[i];
}

KERNEL(volatile_warp_code) {
    __shared__ volatile int tile[128];
    int i = threadIdx.x;
    tile[i] = 0;
    __syncthreads();
    tile[i ^ 1] = in[i ^ 1];  // <- here
    if (!faulty) __syncwarp();
    out[i] = tile[i];  // <- here
}
