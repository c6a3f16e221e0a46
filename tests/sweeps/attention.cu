// Causal attention with grouped heads, computed in f32. One warp takes one query, and a lane one column of it.
#include <math.h>

#include "../../kernels/convert.cuh"

constexpr int WIDTH = 32;

template <class T> __global__ void attention(const T* q, const T* k, const T* v, T* out, int heads_per_group) {
    int length = gridDim.x, query = blockIdx.x, head = blockIdx.y;
    int own = (head * length + query) * WIDTH + threadIdx.x;
    int first = head / heads_per_group * length * WIDTH + threadIdx.x;
    float largest = -INFINITY, total = 0, sum = 0;
    for (int key = 0; key <= query; ++key) {
        float score = widen(q[own]) * widen(k[first + key * WIDTH]) / sqrtf(WIDTH);
        for (int distance = 16; distance > 0; distance /= 2) score += __shfl_xor_sync(~0u, score, distance);
        float next = fmaxf(largest, score), rescale = expf(largest - next), weight = expf(score - next);
        total = total * rescale + weight;
        sum = sum * rescale + weight * widen(v[first + key * WIDTH]);
        largest = next;
    }
    out[own] = T(sum / total);
}
