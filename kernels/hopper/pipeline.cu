// c = a b^T by a warp-specialised pipeline, in the manner of CUTLASS's products for Hopper.
//
// A block computes 64 rows of c, a tile at a time. Its producer loads tiles of a and b into a ring of stages, and its
// consumers multiply them. Each stage has two mbarriers: `full` ends a phase when the stage's bytes have landed, and `empty`
// when the consumers have done with them. The two blocks of a cluster need the same tiles of b, so each loads half of one
// for both. A stage is therefore empty only when the consumers of both blocks say so.
//
// FAULT spoils one thing. tests/hopper/faults.rs has the lines that each report must name.
#include "tma.cuh"
#include "wgmma.cuh"

enum Fault {
    None,
    NoProxyFence,
    TileRefilledUnderStore,
    StageRefilledUnderProduct,
    AccumulatorsReadEarly,
    TooFewBytesExpected,
    TooManyBytesExpected,
    PhaseNeverFlips,
    PhaseOneAhead,
    ExitBeforePeer,
    ExitUnderStore,
    NoWaitForPrerequisite,
};
#ifndef FAULT
#define FAULT None
#endif

constexpr int SIDE = 64;   // of a tile of c
constexpr int DEPTH = 32;  // of a stage
constexpr int STAGES = 3;
constexpr int BLOCKS = 2;  // in a cluster

struct Stage {
    __half a[SIDE][DEPTH];
    __half b[SIDE][DEPTH];
};

// A swizzle follows the bits of the address, so a stage must start where its pattern does.
__shared__ alignas(512) Stage stages[STAGES];
__shared__ alignas(128) float c_tile[SIDE][SIDE];
__shared__ Mbarrier full[STAGES];
__shared__ Mbarrier empty[STAGES];

__device__ void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
__device__ void sync_consumers() { asm volatile("bar.sync 1, %0;" ::"n"(WARPGROUP) : "memory"); }

// One thread runs this. A turn is one use of one stage, and a lap is one turn of each.
__device__ void produce(const CUtensorMap& a, const CUtensorMap& b, int n, int k) {
    constexpr int SHARE = SIDE / BLOCKS;
    const int share = __clusterRelativeBlockRank() * SHARE;
    int bytes = sizeof(Stage);
    if (FAULT == TooFewBytesExpected) bytes -= sizeof(Stage::b) / BLOCKS;   // Forgets what the other block sends.
    if (FAULT == TooManyBytesExpected) bytes += sizeof(Stage::b) / BLOCKS;  // Counts what this block sends away.

    if (FAULT != NoWaitForPrerequisite) asm volatile("griddepcontrol.wait;" ::: "memory");
    int turn = 0;
    for (int column = 0; column < n; column += SIDE) {
        for (int depth = 0; depth < k; depth += DEPTH, ++turn) {
            const int stage = turn % STAGES;
            const int lap = turn / STAGES;
            const int last_lap = FAULT == PhaseOneAhead ? lap : lap - 1;
            if (last_lap >= 0) wait_for_phase(empty[stage], last_lap);  // The wait for an empty stage.
            arrive_and_expect(full[stage], bytes);  // The count of bytes.
            load_tile(stages[stage].a, a, depth, blockIdx.x * SIDE, full[stage]);  // The load of a.
            multicast_tile(stages[stage].b[share], b, depth, column + share, full[stage], 0b11);  // The load of b.
        }
    }
}

// Each warp of consumers tells each block.
__device__ void release(int stage) {
    const int lane = threadIdx.x % 32;
    if (lane < BLOCKS) arrive_in_block(empty[stage], lane);  // The release.
}

__device__ void store(const CUtensorMap& c, int column, const Accumulators& sums) {
    const bool is_leader = threadIdx.x % WARPGROUP == 0;
    if (is_leader && FAULT != TileRefilledUnderStore) wait_for_stores();
    sync_consumers();
#pragma unroll
    for (int i = 0; i < 32; ++i) c_tile[row_of(i)][column_of(i)] = sums[i];  // The write of the sums.
    if (FAULT != NoProxyFence) fence_for_tma();
    sync_consumers();
    if (is_leader) store_tile(c, column, blockIdx.x * SIDE, c_tile);  // The store.
}

// A warpgroup runs this. Each turn's product runs on while the next one starts, so a stage is released a turn late.
__device__ void consume(const CUtensorMap& c, int n, int k) {
    int turn = 0;
    for (int column = 0; column < n; column += SIDE) {
        Accumulators sums = {};
#pragma unroll 1
        for (int depth = 0; depth < k; depth += DEPTH, ++turn) {
            const int stage = turn % STAGES;
            const int lap = turn / STAGES;
            wait_for_phase(full[stage], FAULT == PhaseNeverFlips ? 0 : lap);  // The wait for a full stage.
            fence_for_products(sums);
#pragma unroll
            for (int i = 0; i < DEPTH; i += 16) multiply(sums, &stages[stage].a[0][i], &stages[stage].b[0][i]);  // The product.
            commit_products();
            if (FAULT != StageRefilledUnderProduct) wait_for_all_but_the_last_commit();
            if (turn > 0) release((turn - 1) % STAGES);
        }
        if (FAULT != AccumulatorsReadEarly) wait_for_products(sums);
        store(c, column, sums);
    }
    if (FAULT != ExitUnderStore) wait_for_stores();
}

// Each thread starts with 128 registers, and the producer's warpgroup gives most of its own to the consumers.
extern "C" __global__ void __maxnreg__(128)
    product(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, const __grid_constant__ CUtensorMap c,
            int n, int k) {
    if (threadIdx.x < STAGES) {
        initialise(full[threadIdx.x], 1);
        initialise(empty[threadIdx.x], BLOCKS * WARPGROUP / 32);
    }
    sync_cluster();
    if (threadIdx.x < WARPGROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 0) produce(a, b, n, k);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 216;");
        consume(c, n, k);
    }
    // The other block's last releases may still be on their way here.
    if (FAULT != ExitBeforePeer) sync_cluster();
}

// The prerequisite of `product`, which may set up its barriers while this makes its `a`.
extern "C" __global__ void narrow(const float* wide, __half* a, int count) {
    asm volatile("griddepcontrol.launch_dependents;");
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) a[i] = __float2half(wide[i]);
}
