// An mbarrier's phase ends when all its arrivals have come, and all the bytes that it was told to expect.
#pragma once

using Mbarrier = unsigned long long;

__device__ unsigned shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void initialise(Mbarrier& barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared(&barrier)), "r"(arrivals) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ void arrive_and_expect(Mbarrier& barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared(&barrier)), "r"(bytes) : "memory");
}

// Arrives at the copy of `barrier` in the block of the cluster that has this rank.
__device__ void arrive_in_block(Mbarrier& barrier, int rank) {
    unsigned remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(shared(&barrier)), "r"(rank));
    asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(remote) : "memory");
}

// Waits for the end of a phase, counted from 0. The barrier knows a phase only by its parity.
__device__ void wait_for_phase(Mbarrier& barrier, int phase) {
#ifdef PATIENCE
    const long long start = clock64();
#endif
    for (int ended = 0; !ended;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                     : "=r"(ended) : "r"(shared(&barrier)), "r"(phase % 2) : "memory");
#ifdef PATIENCE
        // So many cycles turn a deadlock, which would hang a GPU, into a trap.
        if (clock64() - start > PATIENCE) __trap();
#endif
    }
}
