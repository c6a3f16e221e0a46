// Faults of host code that uses CUDA's runtime. Each function is right unless it is told to be wrong.

__global__ void fill(int* x) { x[threadIdx.x] = 1; }

extern "C" cudaError_t overrun(bool is_wrong) {
    int* x;
    cudaMalloc(&x, 16);
    fill<<<1, 4 + is_wrong>>>(x);
    return cudaGetLastError();
}

extern "C" cudaError_t two_streams(bool is_wrong) {
    int* x;
    cudaStream_t stream;
    cudaMalloc(&x, 16);
    cudaStreamCreateWithFlags(&stream, is_wrong ? cudaStreamNonBlocking : cudaStreamDefault);
    fill<<<1, 4, 0, stream>>>(x);
    return cudaMemsetAsync(x, 0, 16);
}

extern "C" cudaError_t large_shared_memory(bool is_wrong) {
    int* x;
    cudaMalloc(&x, 16);
    if (!is_wrong) cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000);
    fill<<<1, 4, 50000>>>(x);
    return cudaGetLastError();
}

extern "C" cudaError_t texture(bool) {
    cudaDestroyTextureObject(0);
    return cudaGetLastError();
}
