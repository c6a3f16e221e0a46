#include "async.cuh"

constexpr int BYTES = 128 * sizeof(int);

// Makes the block's writes to shared memory visible to a bulk copy.
__device__ void publish() {
    ASM("fence.proxy.async;");
    __syncthreads();
}

__device__ void store_tile(int* to, const int* tile) {
    ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(to), "r"(shared(tile)), "n"(BYTES));
    ASM("cp.async.bulk.commit_group;");
}

__device__ void load_tile(int* tile, const int* from, Mbarrier* barrier) {
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared(barrier)), "n"(BYTES));
    ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
        "r"(shared(tile)), "l"(from), "n"(BYTES), "r"(shared(barrier)));
}

// The twin passes the first warp's wait on by a barrier.
KERNEL(one_warp_waits_for_all) {
    __shared__ alignas(16) int tile[128];
    __shared__ Mbarrier barrier;
    int i = threadIdx.x;
    if (i == 0) initialise(&barrier, 1);
    publish();
    if (i == 0) load_tile(tile, in, &barrier);  // <- here
    __syncthreads();
    if (i < 32) wait_for_first_phase(&barrier);
    if (!faulty) __syncthreads();
    out[i] = tile[i];  // <- here
}

KERNEL(tile_refilled_under_bulk_store) {
    __shared__ alignas(16) int tile[128];
    int i = threadIdx.x;
    tile[i] = in[i];
    publish();
    if (i == 0) store_tile(out, tile);  // <- here
    if (i == 0 && !faulty) ASM("cp.async.bulk.wait_group.read 0;");
    __syncthreads();
    ((volatile int*)tile)[i] = -1;  // <- here
    ASM("cp.async.bulk.wait_group 0;");
}

KERNEL(bulk_store_read_back_early) {
    __shared__ alignas(16) int tile[128];
    int i = threadIdx.x;
    tile[i] = in[i];
    publish();
    if (i == 0) store_tile(work, tile);  // <- here
    if (faulty) ASM("cp.async.bulk.wait_group.read 0;");
    else ASM("cp.async.bulk.wait_group 0;");
    publish();
    out[i] = work[i];  // <- here
}

// Reductions are atomic, so two may be in flight at once. A plain write may not join them.
KERNEL(store_under_bulk_reduction) {
    __shared__ alignas(16) int tile[128];
    int i = threadIdx.x;
    tile[i] = in[i];
    publish();
    if (i % 64 == 0)
        ASM("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%0], [%1], 512;", "l"(work), "r"(shared(tile)));  // <- here
    ASM("cp.async.bulk.commit_group;");
    __syncthreads();
    if (faulty && i == 1) work[0] = 1;  // <- here
    ASM("cp.async.bulk.wait_group 0;");
    publish();
    out[i] = work[i] / 2;
}

// A barrier orders the threads, but not their writes before the copy's reads.
KERNEL(tile_stored_without_proxy_fence) {
    __shared__ alignas(16) int tile[128];
    int i = threadIdx.x;
    tile[i] = in[i];  // <- here
    if (!faulty) ASM("fence.proxy.async.shared::cta;");
    __syncthreads();
    if (i == 0) store_tile(out, tile);  // <- here
    ASM("cp.async.bulk.wait_group 0;");
}

// The same holds for the threads' reads and the next copy's writes.
KERNEL(tile_reloaded_without_proxy_fence) {
    __shared__ alignas(16) int tile[128];
    __shared__ Mbarrier barriers[2];
    int i = threadIdx.x;
    if (i < 2) initialise(&barriers[i], 1);
    publish();
    if (i == 0) load_tile(tile, work, &barriers[0]);
    wait_for_first_phase(&barriers[0]);
    int zero = tile[i];  // <- here
    if (!faulty) ASM("fence.proxy.async.shared::cta;");
    __syncthreads();
    if (i == 0) load_tile(tile, in, &barriers[1]);  // <- here
    wait_for_first_phase(&barriers[1]);
    out[i] = zero + tile[i];
}

// Leaving one group in flight would be right for the other stage of two, but this is the stage that was just stored.
KERNEL(tile_reloaded_one_group_early) {
    __shared__ alignas(16) int tile[128];
    __shared__ Mbarrier barrier;
    int i = threadIdx.x;
    tile[i] = -1;
    if (i == 0) initialise(&barrier, 1);
    publish();
    if (i == 0) {
        store_tile(work, tile);  // <- here
        ASM("cp.async.bulk.wait_group.read %0;", "n"(faulty ? 1 : 0));
        load_tile(tile, in, &barrier);  // <- here
    }
    wait_for_first_phase(&barrier);
    out[i] = tile[i];
    ASM("cp.async.bulk.wait_group 0;");
}

// Every thread waits, but a group belongs to the thread that committed it, so the others have nothing to wait for.
KERNEL(bulk_store_awaited_by_others) {
    __shared__ alignas(16) int tile[128];
    int i = threadIdx.x;
    tile[i] = in[i];
    publish();
    if (i == 0) store_tile(work, tile);  // <- here
    ASM("cp.async.bulk.wait_group.read 0;");
    if (!faulty) __syncthreads();
    ((volatile int*)tile)[i] = -1;  // <- here
    out[i] = in[i];
    ASM("cp.async.bulk.wait_group 0;");
}

// The two kinds of copy have separate groups.
KERNEL(bulk_store_committed_as_plain_copy) {
    __shared__ alignas(16) int tile[128];
    int i = threadIdx.x;
    tile[i] = in[i];
    publish();
    if (i == 0) ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512;", "l"(work), "r"(shared(tile)));  // <- here
    if (faulty) ASM("cp.async.commit_group;");
    else ASM("cp.async.bulk.commit_group;");
    ASM("cp.async.bulk.wait_group.read 0;");
    __syncthreads();
    ((volatile int*)tile)[i] = -1;  // <- here
    out[i] = in[i];
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}
