// A launcher that calls cuBLAS. It declares what it uses, since the compiler's wheels have no `cublas_v2.h`.
extern "C" {
struct cublasContext;
int cublasCreate_v2(cublasContext**);
int cublasDestroy_v2(cublasContext*);
int cublasSgemm_v2(cublasContext*, int, int, int, int, int, const float*, const float*, int, const float*, int, const float*,
                   float*, int);
}

static cublasContext* handle;

int start() { return cublasCreate_v2(&handle); }
int stop() { return cublasDestroy_v2(handle); }

template <int N>
int square(float* c, const float* a) {
    const float one = 1, zero = 0;
    return cublasSgemm_v2(handle, 0, 0, N, N, N, &one, a, N, a, N, &zero, c, N);
}
