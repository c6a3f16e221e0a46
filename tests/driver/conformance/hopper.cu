#include <cuda.h>

// Each block writes ten times the size of its cluster, plus its rank.
extern "C" __global__ void place(int* x) { x[blockIdx.x] = 10 * __clusterSizeInBlocks() + __clusterRelativeBlockRank(); }

// Stores the integers 1 to 4 at the start of a tensor of one dimension.
extern "C" __global__ void store(const __grid_constant__ CUtensorMap map) {
    __shared__ __align__(128) int tile[4];
    for (int i = 0; i < 4; i++) tile[i] = i + 1;
    asm volatile("fence.proxy.async;" ::: "memory");
    unsigned address = __cvta_generic_to_shared(tile);
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];" ::"l"(&map), "r"(address) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// Lets the next launch start at once, and waits for the previous one before it doubles.
extern "C" __global__ void chained(int* x) {
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    x[blockIdx.x] *= 2;
}
