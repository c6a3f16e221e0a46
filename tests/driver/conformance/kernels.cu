__device__ int counter = 7;
__constant__ int table[4] = {1, 2, 3, 4};

extern "C" __global__ void add(int* x, int amount) { x[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

extern "C" __global__ void count(int* x) { x[threadIdx.x] = table[threadIdx.x] + counter; }

extern "C" __global__ void nothing() {}

extern "C" __global__ void __launch_bounds__(64) bounded() {}

// It has 1,024 bytes of static shared memory, and as many dynamic bytes as it is given.
extern "C" __global__ void staged(int* x) {
    __shared__ int fixed[256];
    extern __shared__ int dynamic[];
    fixed[threadIdx.x] = x[threadIdx.x];
    dynamic[threadIdx.x] = 1;
    __syncthreads();
    x[threadIdx.x] = fixed[3 - threadIdx.x] + dynamic[3 - threadIdx.x];
}

extern "C" __global__ void mixed(char a, long long* x, short b, double c) { *x = a + b + (long long)c; }
