#include <cuda.h>

struct Maps {
    int row;
    CUtensorMap from;
    CUtensorMap to;
};

// Moves the tile of 4 x 2 integers at column 4 of a row, through shared memory, to the start of another tensor.
__device__ void move(const CUtensorMap* from, const CUtensorMap* to, int row) {
    __shared__ __align__(128) int tile[8];
    __shared__ unsigned long long full;
    unsigned tile_at = __cvta_generic_to_shared(tile);
    unsigned full_at = __cvta_generic_to_shared(&full);
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(full_at) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;" ::"r"(full_at) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {4, %2}], [%3];"
                 ::"r"(tile_at), "l"(from), "r"(row), "r"(full_at) : "memory");
    int has_arrived = 0;
    for (int tries = 0; !has_arrived && tries < 100000; tries++) {
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"
                     : "=r"(has_arrived) : "r"(full_at) : "memory");
    }
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];" ::"l"(to), "r"(tile_at) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

__global__ void by_value(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to, int row) {
    move(&from, &to, row);
}

__global__ void in_a_struct(const __grid_constant__ Maps maps) { move(&maps.from, &maps.to, maps.row); }

__global__ void uploaded(const CUtensorMap* maps, int row) {
    for (int i = 0; i < 2; i++) asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(maps + i) : "memory");
    move(&maps[0], &maps[1], row);
}
