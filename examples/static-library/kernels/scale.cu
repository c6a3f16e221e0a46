constexpr int BLOCK = 128;

__global__ void scale_kernel(float* x, float factor, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= factor;
}

// Copies `n` values to the device, has the kernel scale `count` of them, and copies them back.
static cudaError_t run(float* values, float factor, int n, int count) {
    if (n == 0) return cudaSuccess;
    size_t bytes = n * sizeof(float);
    float* x;
    cudaError_t status = cudaMalloc(&x, bytes);
    if (status != cudaSuccess) return status;
    cudaMemcpy(x, values, bytes, cudaMemcpyHostToDevice);
    scale_kernel<<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(x, factor, count);
    cudaMemcpy(values, x, bytes, cudaMemcpyDeviceToHost);
    cudaFree(x);
    return cudaGetLastError();
}

extern "C" cudaError_t scale(float* values, float factor, int n) {
    return run(values, factor, n, n);
}

// Faulty: it rounds the count up to whole blocks, and not the allocation. A GPU need not notice.
extern "C" cudaError_t scale_whole_blocks(float* values, float factor, int n) {
    return run(values, factor, n, (n + BLOCK - 1) / BLOCK * BLOCK);
}
