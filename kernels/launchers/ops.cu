// Launchers as projects write them, for tests/launchers.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

template <class T, int BLOCK>
__global__ void scale(float factor, const T* x, T* y, int n) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) y[i] = T(factor * float(x[i]));
}

// It has its kernel's name, and only its prototype has the defaults.
template <class T, int BLOCK = 64>
void scale(T* y, const T* x, int n, cudaStream_t stream, float factor = 2);

template <class T, int BLOCK>
void scale(T* y, const T* x, int n, cudaStream_t stream, float factor) {
    scale<T, BLOCK><<<(n + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(factor, x, y, n);
}

template <class T>
__global__ void set(T* y, T value) {
    y[threadIdx.x] = value;
}

namespace ops {
inline void fill(float* y, int n, float value = 1.5f) { set<<<1, n>>>(y, value); }
inline void fill(int* y, int n, int value = 7) { set<<<1, n>>>(y, value); }

namespace {
int anonymous() { return 3; }
}  // namespace
}  // namespace ops

int which(const float*) { return 1; }
int which(float*) { return 2; }
int which(const void*) { return 3; }
int which(int) { return 4; }
int which(float, int) { return 5; }

struct Rows {
    int count;
    float* data;
};

static Rows fill_rows(const Rows& rows) {
    set<<<1, rows.count>>>(rows.data, 4.f);
    return {rows.count + 1, rows.data};
}

struct Plan {
    static double half(double x) { return x / 2; }
};

extern "C" bool is_even(size_t n) { return n % 2 == 0; }

// State that one call leaves for the next: the host's, the device's, and a kernel's attribute.
static int calls;
static std::vector<int> history;
static const int* weights;
__device__ int total;
__constant__ int step = 1;

__global__ void advance() { total += step; }

int count_and_advance() {
    advance<<<1, 1>>>();
    history.push_back(++calls);
    return calls;
}

template <int N>
int count_by() {
    advance<<<1, 1>>>();
    return calls += N;
}

size_t history_size() { return history.size(); }

cudaError_t set_step(int value) { return cudaMemcpyToSymbol(step, &value, sizeof value); }

__global__ void through_shared(const int* x, int* y) {
    extern __shared__ int staged[];
    staged[16000] = *x;
    *y = staged[16000];
}

cudaError_t prepare(const int* x) {
    weights = x;
    return cudaFuncSetAttribute(through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
}

void use_prepared(int* y) { through_shared<<<1, 1, 64 << 10>>>(weights, y); }

// It returns with its work on a stream that waits for no other.
void fill_on_own_stream(int* y, int n) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    set<<<1, n, 0, stream>>>(y, 9);
    cudaStreamDestroy(stream);
}

void fill_from_a_thread(int* y, int n) {
    std::thread([=] { set<<<1, n>>>(y, 8); }).join();
}

void takes_a_string(std::string) {}
void takes_a_reference(int&) {}
void defined_elsewhere();
void calls_what_is_elsewhere() { defined_elsewhere(); }

int main() {
    std::puts("a benchmark");
    return 1;
}
