// Launchers with faults, for tests/launchers. Where one takes a flag, that puts its fault in.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#define CHECK(call)                                                    \
    if (cudaError_t error = (call); error != cudaSuccess) {            \
        std::printf("[CUDA ERROR] %s\n", cudaGetErrorString(error));   \
        std::exit(EXIT_FAILURE);                                       \
    }

__global__ void twice(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}

void double_all(float* y, const float* x, int n, bool rounds_down) {
    twice<<<rounds_down ? n / 64 : (n + 63) / 64, 64>>>(x, y, n);
    CHECK(cudaGetLastError());
}

__global__ void add_all(const int* x, int* sum) { atomicAdd(sum, x[threadIdx.x]); }

void sum(int* y, const int* x, int n, bool forgets_to_clear) {
    int* scratch;
    CHECK(cudaMalloc(&scratch, sizeof(int)));
    if (!forgets_to_clear) CHECK(cudaMemset(scratch, 0, sizeof(int)));
    add_all<<<1, n>>>(x, scratch);
    CHECK(cudaMemcpy(y, scratch, sizeof(int), cudaMemcpyDeviceToDevice));
    CHECK(cudaFree(scratch));
}

void clear(float* y, int n) { cudaMemset(y, 0, n * sizeof(float)); }

void copy(float* y, const float* x, int n) { cudaMemcpy(y, x, n * sizeof(float), cudaMemcpyDefault); }

__global__ void last_wins(int* y) { *y = threadIdx.x; }

void racing_threads(int* y) { last_wins<<<1, 64>>>(y); }

void double_twice(float* z, float* y, const float* x, int n, bool forgets_to_wait) {
    cudaStream_t first, second;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    twice<<<1, n, 0, first>>>(x, y, n);
    if (!forgets_to_wait) cudaStreamSynchronize(first);
    twice<<<1, n, 0, second>>>(y, z, n);
    cudaStreamDestroy(first);
    cudaStreamDestroy(second);
}

__global__ void spin(volatile int* flag) {
    while (!*flag) {}
}

void wait_for(int* flag) { spin<<<1, 1>>>(flag); }

cudaError_t returns(int status) { return cudaError_t(status); }
void leaves_an_error() { twice<<<1, 2048>>>(nullptr, nullptr, 0); }
void throws(int kind) { kind == 0 ? throw std::invalid_argument("the head size is odd") : throw kind; }
void exits(int status) { std::exit(status); }
void aborts() { std::abort(); }
void asserts(int n) { assert(n % 4 == 0); }

void uses_a_texture() {
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, nullptr, nullptr, nullptr));
}

__global__ void __launch_bounds__(64) bounded() {}

void launches(int grid_x, int grid_y, int block_x, int block_y) {
    bounded<<<dim3(grid_x, grid_y), dim3(block_x, block_y)>>>();
}

void opts_in(int bytes) { CHECK(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)); }

void uploads_the_wrong_way(float* y) {
    float one = 1;
    cudaMemcpy(y, &one, sizeof one, cudaMemcpyDeviceToHost);
}

void captures(bool allocates) {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    void* scratch;
    if (allocates) CHECK(cudaMalloc(&scratch, 4));
}

static float* workspace;

size_t keeps_a_workspace(bool is_pooled) {
    CHECK(is_pooled ? cudaMallocAsync(&workspace, 4, 0) : cudaMalloc(&workspace, 4));
    return size_t(workspace);
}

void uses_the_workspace() { CHECK(cudaMemset(workspace, 0, 4)); }

bool is_allocated(size_t address) {
    cudaPointerAttributes attributes;
    bool is_known = cudaPointerGetAttributes(&attributes, (void*)address) == cudaSuccess;
    cudaGetLastError();
    return is_known && attributes.type == cudaMemoryTypeDevice;
}

void resets() { CHECK(cudaDeviceReset()); }
