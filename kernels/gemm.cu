// Batches of column-major matrix products, c = a * b, and a triangular solve.
#include "convert.cuh"

template <class T> constexpr bool IS_COMPLEX = false;
template <> constexpr bool IS_COMPLEX<float2> = true;
template <> constexpr bool IS_COMPLEX<double2> = true;

template <class T> __device__ T multiply_add(T a, T b, T sum) {
    if constexpr (IS_COMPLEX<T>) {
        return {sum.x + a.x * b.x - a.y * b.y, sum.y + a.x * b.y + a.y * b.x};
    } else {
        return a * b + sum;
    }
}

// a is m x k and b is k x n, both packed. c is m x n, and its columns are ld apart.
struct Shape {
    int m, n, k, ld;
};

// A block makes one column of c, and a thread one element.
template <class T>
__device__ void product(Shape shape, const T* a, const T* b, T* c, typename Wide<T>::Type sum = {}) {
    const int row = threadIdx.x, column = blockIdx.x;
    if (row >= shape.m) return;
    for (int i = 0; i < shape.k; ++i) {
        sum = multiply_add(widen(a[row + i * shape.m]), widen(b[i + column * shape.k]), sum);
    }
    c[row + column * shape.ld] = T(sum);
}

template <class T> __global__ void gemm(Shape shape, const T* a, const T* b, T* c) { product(shape, a, b, c); }

template <class T> __global__ void gemm_strided(Shape shape, const T* a, const T* b, T* c, int stride) {
    const int batch = blockIdx.y;
    product(shape, a + batch * shape.m * shape.k, b + batch * shape.k * shape.n, c + batch * stride);
}

template <class T> __global__ void gemm_batched(Shape shape, const T* const* a, const T* const* b, T* const* c) {
    product(shape, a[blockIdx.y], b[blockIdx.y], c[blockIdx.y]);
}

// Faulty: it clears the padding under each column.
template <class T> __global__ void gemm_clearing_padding(Shape shape, const T* a, const T* b, T* c) {
    product(shape, a, b, c);
    if (threadIdx.x >= shape.m && threadIdx.x < shape.ld) c[threadIdx.x + blockIdx.x * shape.ld] = T{};
}

// Faulty: the last element of the last batch starts from 1000 where it should start from zero.
template <class T> __global__ void gemm_strided_spoiling_one(Shape shape, const T* a, const T* b, T* c, int stride) {
    const int batch = blockIdx.y;
    const bool is_last = threadIdx.x + 1 == shape.m && blockIdx.x + 1 == gridDim.x && batch + 1 == gridDim.y;
    product(shape, a + batch * shape.m * shape.k, b + batch * shape.k * shape.n, c + batch * stride,
            is_last ? typename Wide<T>::Type{1000} : typename Wide<T>::Type{});
}

// Solves l * x = b in place, for a lower triangular m x m matrix. A block takes one column of b, and a thread one row.
// Stored is the type that each solved value passes through on its way to the other threads.
template <class T, class Stored> __global__ void solve_lower(const T* l, T* b, int m) {
    __shared__ Stored solved;
    const int row = threadIdx.x;
    T rest = b[row + blockIdx.x * m];
    for (int i = 0; i < m; ++i) {
        if (row == i) solved = Stored(rest /= l[i + i * m]);
        __syncthreads();
        if (row > i) rest -= l[row + i * m] * T(widen(solved));
        __syncthreads();
    }
    b[row + blockIdx.x * m] = rest;
}
