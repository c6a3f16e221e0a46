// Kernels that write some of an output, or none of it.

extern "C" __global__ void copy(const unsigned char* from, unsigned char* to, unsigned long long len) {
    unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) to[i] = from[i];
}

extern "C" __global__ void nothing(void*) {}

template <class T> __global__ void count(T* sums) { atomicAdd(sums + threadIdx.x % 4, T(1)); }

// The second half of the tile is never filled.
extern "C" __global__ void half_filled(float* out) {
    __shared__ float tile[32];
    if (threadIdx.x < 16) tile[threadIdx.x] = 1.0f;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];
}
