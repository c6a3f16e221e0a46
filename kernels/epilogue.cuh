// What every epilogue does to a value of its tile.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

constexpr int SIDE = 128;

struct Scales {
    float first, second;
};

// `rows` and `columns` are both null, or both hold SIDE scales.
__device__ float scaled(float value, int row, int column, Scales scales, const float* rows, const float* columns) {
    value *= scales.first * scales.second;
    if (rows) value *= rows[row] * columns[column];
    return value;
}
