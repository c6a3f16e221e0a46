// TMA, which copies tiles between a tensor and shared memory while the threads go on.
#pragma once

#include <cuda.h>

#include "mbarrier.cuh"

// Starts to load a tile, with zeros for whatever lies outside the tensor. Its bytes count towards `barrier`.
__device__ void load_tile(void* tile, const CUtensorMap& map, int column, int row, Mbarrier& barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared(tile)), "l"(&map), "r"(column), "r"(row), "r"(shared(&barrier)) : "memory");
}

// The same, into each block of the cluster that has a bit in `blocks`. Each block's own `barrier` counts the bytes.
__device__ void multicast_tile(void* tile, const CUtensorMap& map, int column, int row, Mbarrier& barrier, short blocks) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3}], [%4], %5;"
                 ::"r"(shared(tile)), "l"(&map), "r"(column), "r"(row), "r"(shared(&barrier)), "h"(blocks) : "memory");
}

// Orders this thread's writes to shared memory before TMA's reads of it.
__device__ void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Starts to store a tile, apart from whatever lies outside the tensor.
__device__ void store_tile(const CUtensorMap& map, int column, int row, const void* tile) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 ::"l"(&map), "r"(column), "r"(row), "r"(shared(tile)) : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until this thread's stores have read their tiles.
__device__ void wait_for_stores() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
