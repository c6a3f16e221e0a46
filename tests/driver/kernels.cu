// Each touches `x[first]`, `x[first + step]` and so on, once for each thread.
extern "C" __global__ void fill(int* x, int first, int step) { x[first + step * threadIdx.x] = 7; }

extern "C" __global__ void increment(int* x, int first, int step) { x[first + step * threadIdx.x] += 1; }

extern "C" __global__ void increment_atomically(int* x, int first, int step) {
    atomicAdd(x + first + step * threadIdx.x, 1);
}

extern "C" __global__ void branch(int* x, int first, int step) {
    if (x[first + step * threadIdx.x] > 0) x[first + step * threadIdx.x] = 0;
}

extern "C" __global__ void stage(int* x, int first, int step) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = x[first + step * threadIdx.x];
    __syncthreads();
    x[first + step * threadIdx.x] = staged[0];
}

__device__ int total;

extern "C" __global__ void count(int*, int, int) {
    if (threadIdx.x == 0) total += 1;
}
