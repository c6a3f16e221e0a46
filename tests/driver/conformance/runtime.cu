// Scenarios of CUDA's runtime API. They are C++, so that nvcc writes the registration and the launches.

#include <cuda.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>

// Writes down a call's status, and the last error where that is another.
#define CALL(...) write_call(#__VA_ARGS__, __VA_ARGS__)
#define LAUNCH(...) (__VA_ARGS__, write_call(#__VA_ARGS__, cudaPeekAtLastError()))
#define SHOW(...) printf("\ntranscript: %s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
#define SHOW_TEXT(...) printf("\ntranscript: %s = %s\n", #__VA_ARGS__, __VA_ARGS__)
#define SCENARIO(name)         \
    static void name##_body(); \
    extern "C" void name() {   \
        name##_body();         \
        fflush(stdout);        \
    }                          \
    static void name##_body()

static void write_call(const char* call, cudaError_t status) {
    cudaError_t last = cudaGetLastError();
    printf("\ntranscript: %s -> %d", call, status);
    printf(last == status ? "\n" : ", and the last error is %d\n", last);
}

__device__ int counter = 7;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int visits = 5;

__global__ void add(int* x, int amount) { x[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void count(int* x) { x[threadIdx.x] = table[threadIdx.x] + counter; }
__global__ void visit() { atomicAdd(&visits, counter); }
__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}
__global__ void mixed(char a, int* x, short b, double c) { *x = a + b + (int)c; }

template <class T>
__global__ void staged(T* x) {
    __shared__ T fixed[256];
    extern __shared__ T dynamic[];
    fixed[threadIdx.x] = x[threadIdx.x];
    dynamic[threadIdx.x] = 1;
    __syncthreads();
    x[threadIdx.x] = fixed[3 - threadIdx.x] + dynamic[3 - threadIdx.x];
}

__global__ void rank_in_cluster(int* x) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
    x[blockIdx.x] = __clusterRelativeBlockRank();
#endif
}

static const int FIRST[4] = {1, 2, 3, 4};

static int* upload() {
    int* x;
    cudaMalloc(&x, 16);
    cudaMemcpy(x, FIRST, 16, cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();
    return x;
}

// Four integers, as two decimal digits each.
static int digits(const int* x) {
    int values[4];
    cudaDeviceSynchronize();
    cudaMemcpy(values, x, 16, cudaMemcpyDefault);
    return ((values[0] * 100 + values[1]) * 100 + values[2]) * 100 + values[3];
}

SCENARIO(runtime_devices) {
    int number = -1;
    unsigned flags;
    size_t bytes;
    CALL(cudaRuntimeGetVersion(&number));
    SHOW(number);
    CALL(cudaRuntimeGetVersion(nullptr));
    CALL(cudaDriverGetVersion(nullptr));
    CALL(cudaGetDeviceCount(nullptr));
    CALL(cudaGetDevice(nullptr));
    CALL(cudaGetDevice(&number));
    SHOW(number);
    CALL(cudaSetDevice(99));
    CALL(cudaSetDevice(-1));
    CALL(cudaSetDevice(0));
    CALL(cudaInitDevice(99, 0, 0));
    CALL(cudaInitDevice(0, 0, 0));
    CALL(cudaGetDeviceFlags(&flags));
    SHOW(flags);
    CALL(cudaSetDeviceFlags(3));
    CALL(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    CALL(cudaGetDeviceFlags(&flags));
    SHOW(flags);
    CALL(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    CALL(cudaDeviceGetAttribute(&number, cudaDeviceAttr(0), 0));
    CALL(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
    CALL(cudaDeviceCanAccessPeer(&number, 0, 0));
    SHOW(number);
    CALL(cudaDeviceCanAccessPeer(&number, 0, 99));
    CALL(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    CALL(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
    SHOW(bytes);
    CALL(cudaDeviceGetLimit(&bytes, cudaLimit(15)));
    CALL(cudaDeviceSetLimit(cudaLimit(15), 1));
    CALL(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
    CALL(cudaDeviceGetStreamPriorityRange(nullptr, &number));
    SHOW(number);
}

static int attribute(cudaDeviceAttr which) {
    int value = -1;
    cudaDeviceGetAttribute(&value, which, 0);
    return value;
}

SCENARIO(runtime_properties) {
    struct {
        cudaDeviceProp p;
        int after;
    } room;
    memset(&room, 1, sizeof room);
    cudaDeviceProp& p = room.p;
    size_t free, total;
    CALL(cudaGetDeviceProperties(nullptr, 0));
    CALL(cudaGetDeviceProperties(&p, 99));
    CALL(cudaGetDeviceProperties(&p, 0));
    CALL(cudaMemGetInfo(&free, &total));
    SHOW(room.after);
    SHOW(p.name[0] > ' ' && p.totalGlobalMem == total);
    SHOW(p.sharedMemPerBlock);
    SHOW(p.regsPerBlock);
    SHOW(p.warpSize);
    SHOW(p.memPitch);
    SHOW(p.maxThreadsPerBlock);
    SHOW(p.maxThreadsDim[2]);
    SHOW(p.maxGridSize[0]);
    SHOW(p.totalConstMem);
    SHOW(p.textureAlignment);
    SHOW(p.texturePitchAlignment);
    SHOW(p.canMapHostMemory);
    SHOW(p.surfaceAlignment);
    SHOW(p.unifiedAddressing);
    SHOW(p.regsPerMultiprocessor);
    SHOW(p.managedMemory);
    SHOW(p.concurrentManagedAccess);
    SHOW(p.cooperativeLaunch);
    SHOW(p.reservedSharedMemPerBlock);
    SHOW(p.memoryPoolsSupported);
    SHOW(p.major == attribute(cudaDevAttrComputeCapabilityMajor));
    SHOW(p.minor == attribute(cudaDevAttrComputeCapabilityMinor));
    SHOW(p.multiProcessorCount == attribute(cudaDevAttrMultiProcessorCount));
    SHOW(p.memoryBusWidth == attribute(cudaDevAttrGlobalMemoryBusWidth));
    SHOW(p.l2CacheSize == attribute(cudaDevAttrL2CacheSize));
    SHOW(p.maxThreadsPerMultiProcessor == attribute(cudaDevAttrMaxThreadsPerMultiProcessor));
    SHOW(p.sharedMemPerMultiprocessor == attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor));
    SHOW(p.sharedMemPerBlockOptin == attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    SHOW(p.maxBlocksPerMultiProcessor == attribute(cudaDevAttrMaxBlocksPerMultiprocessor));
    SHOW(p.clusterLaunch == attribute(cudaDevAttrClusterLaunch));
}

SCENARIO(runtime_errors) {
    SHOW(cudaGetLastError());
    SHOW(cudaSetDevice(99));
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaPeekAtLastError());
    std::thread([] { SHOW(cudaPeekAtLastError()); }).join();
    SHOW(cudaMalloc(nullptr, 4));
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    for (int code : {0, 1, 2, 9, 13, 98, 209, 400, 700, 719, 801, 912, 999, 998}) {
        SHOW_TEXT(cudaGetErrorName(cudaError_t(code)));
    }
    for (int code : {0, 1, 2, 9, 998}) SHOW_TEXT(cudaGetErrorString(cudaError_t(code)));
}

static void show_pointer(const void* pointer) {
    cudaPointerAttributes a;
    CALL(cudaPointerGetAttributes(&a, pointer));
    printf("\ntranscript: type %d, device %d, on the device %d, on the host %d\n", a.type, a.device,
           a.devicePointer ? a.devicePointer == pointer : -1, a.hostPointer ? a.hostPointer == pointer : -1);
}

SCENARIO(runtime_memory) {
    int *x = upload(), *p = x, *pinned, *managed, *pooled, local;
    size_t pitch = 1;
    unsigned flags;
    CALL(cudaMalloc(&p, 0));
    SHOW(p == nullptr);
    CALL(cudaMalloc(&p, size_t(1) << 50));
    CALL(cudaMallocPitch(&p, &pitch, 0, 4));
    SHOW(p == nullptr && pitch == 0);
    CALL(cudaMallocPitch(&p, nullptr, 100, 4));
    CALL(cudaMallocPitch(&p, &pitch, 100, 4));
    SHOW(pitch);
    CALL(cudaFree(p + 1));
    CALL(cudaFree(p));
    CALL(cudaFree(p));
    CALL(cudaFree(nullptr));
    CALL(cudaFree(&local));
    CALL(cudaMallocHost(&p, 0));
    CALL(cudaHostAlloc(&p, 16, 64));
    CALL(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped));
    CALL(cudaHostGetFlags(&flags, pinned));
    SHOW(flags);
    CALL(cudaHostGetDevicePointer(&p, pinned, 0));
    SHOW(p == pinned);
    CALL(cudaHostGetDevicePointer(&p, &local, 0));
    CALL(cudaMallocManaged(&p, 0));
    CALL(cudaMallocManaged(&p, 16, 0));
    CALL(cudaMallocManaged(&managed, 16));
    memcpy(managed, FIRST, 16);
    cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    CALL(cudaMemAdvise(managed, 16, cudaMemAdviseSetPreferredLocation, device));
    CALL(cudaMemAdvise(x, 16, cudaMemAdviseSetPreferredLocation, device));
    CALL(cudaMemPrefetchAsync(managed, 16, device, 0));
    CALL(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
    LAUNCH(add<<<1, 4>>>(managed, 10));
    SHOW(digits(managed));
    cudaMemPool_t pool;
    unsigned long long used = 64;
    CALL(cudaDeviceGetDefaultMemPool(&pool, 99));
    CALL(cudaDeviceGetDefaultMemPool(&pool, 0));
    CALL(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &used));
    CALL(cudaMallocAsync(&pooled, 1024, 0));
    CALL(cudaMallocFromPoolAsync(&p, 1024, pool, 0));
    CALL(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    SHOW(used);
    CALL(cudaFreeAsync(p, 0));
    CALL(cudaMemPoolDestroy(pool));
    for (int* pointer : {x + 1, pinned, managed, pooled, &local, (int*)nullptr}) show_pointer(pointer);
    CALL(cudaPointerGetAttributes(nullptr, x));
    CALL(cudaFree(pinned));
    CALL(cudaFreeHost(x));
    CALL(cudaFreeHost(pinned));
    CALL(cudaFree(managed));
}

SCENARIO(runtime_copies) {
    int *x = upload(), *y = upload(), *pinned, host[4] = {5, 6, 7, 8}, other[4] = {};
    cudaMallocHost(&pinned, 16);
    memcpy(pinned, FIRST, 16);
    // Each kind of copy, between each two kinds of memory.
    for (int kind = 0; kind <= 5; kind++) {
        printf("\ntranscript: kind %d:", kind);
        for (int* to : {other, x, pinned + 2}) {
            for (int* from : {host, y, pinned}) printf(" %d", cudaMemcpy(to, from, 8, cudaMemcpyKind(kind)));
        }
        printf("\n");
    }
    cudaGetLastError();
    CALL(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDefault));
    CALL(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy(x, nullptr, 4, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy(x + 1, host, 16, cudaMemcpyHostToDevice));
    CALL(cudaMemcpyAsync(x, host, 16, cudaMemcpyDefault));
    SHOW(digits(x));
    CALL(cudaMemcpyPeer(x, 0, y, 99, 8));
    CALL(cudaMemcpyPeer(x, 0, y, 0, 8));
    SHOW(digits(x));
    CALL(cudaMemcpy2D(x, 4, host, 8, 8, 2, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2D(x, 8, host, 4, 8, 2, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2D(x, 4, host, 4, 8, 1, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2D(x, 0, host, 0, 8, 0, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2D(x, 8, host, 4, 4, 2, cudaMemcpyKind(7)));
    CALL(cudaMemcpy2D(x, 8, host, 4, 4, 2, cudaMemcpyHostToDevice));
    CALL(cudaMemcpy2DAsync(y, 4, x, 8, 4, 2, cudaMemcpyDefault));
    SHOW(digits(x));
    SHOW(digits(y));
    CALL(cudaMemset(nullptr, 0, 0));
    CALL(cudaMemset(host, 0, 4));
    CALL(cudaMemset(x, 0, 17));
    CALL(cudaMemset(x, 0x109, 1));
    CALL(cudaMemsetAsync(x + 3, 0, 4));
    SHOW(digits(x));
    CALL(cudaMemset2D(y, 4, 0, 8, 2));
    CALL(cudaMemset2D(y, 8, 9, 1, 2));
    CALL(cudaMemset2DAsync(y + 1, 8, 0, 4, 2));
    SHOW(digits(y));
}

SCENARIO(runtime_symbols) {
    int *x = upload(), *address, value = 20, local = 0;
    size_t size;
    CALL(cudaMemcpyFromSymbol(&local, counter, 4));
    SHOW(local);
    CALL(cudaMemcpyToSymbol(counter, &value, 4));
    CALL(cudaMemcpyToSymbolAsync(table, x, 8, 8, cudaMemcpyDeviceToDevice));
    LAUNCH(count<<<1, 4>>>(x));
    SHOW(digits(x));
    CALL(cudaMemcpyFromSymbolAsync(x, table, 16, 0, cudaMemcpyDefault));
    SHOW(digits(x));
    CALL(cudaMemcpyToSymbol(table, FIRST, 16, 4));
    CALL(cudaMemcpyToSymbol(table, FIRST, 0, 20));
    CALL(cudaMemcpyToSymbol(table, FIRST, 4, 0, cudaMemcpyDeviceToHost));
    CALL(cudaMemcpyToSymbol(table, FIRST, 4, 0, cudaMemcpyHostToHost));
    CALL(cudaMemcpyFromSymbol(&local, table, 4, 0, cudaMemcpyHostToDevice));
    CALL(cudaMemcpyToSymbol(local, &value, 4));
    CALL(cudaMemcpyToSymbol("counter", &value, 4));
    CALL(cudaGetSymbolSize(&size, table));
    SHOW(size);
    CALL(cudaGetSymbolSize(&size, (const void*)add));
    CALL(cudaGetSymbolAddress((void**)&address, (const void*)nullptr));
    CALL(cudaGetSymbolAddress((void**)&address, table));
    SHOW(digits(address));
    CALL(cudaDeviceReset());
    CALL(cudaMemcpyFromSymbol(&local, counter, 4));
    SHOW(local);
}

SCENARIO(runtime_managed_variables) {
    int value = 100;
    size_t size;
    SHOW(visits++);
    LAUNCH(visit<<<2, 3>>>());
    CALL(cudaDeviceSynchronize());
    SHOW(visits);
    CALL(cudaMemcpyToSymbol(visits, &value, 4));
    LAUNCH(add<<<1, 1>>>(&visits, 1));
    CALL(cudaDeviceSynchronize());
    SHOW(visits);
    CALL(cudaGetSymbolSize(&size, visits));
    SHOW(size);
    show_pointer(&visits);
}

static int launch_and_give(int* x) {
    add<<<1, 1>>>(x, 10);
    return 1;
}

SCENARIO(runtime_launches) {
    int *x = upload(), amount = 1;
    void* arguments[] = {&x, &amount};
    LAUNCH(add<<<2, 2>>>(x, launch_and_give(x)));
    SHOW(digits(x));
    LAUNCH(mixed<<<1, 1>>>(1, x, 2, 4.0));
    LAUNCH(staged<int><<<1, 4, 16>>>(x));
    SHOW(digits(x));
    LAUNCH(nothing<<<0, 1>>>());
    LAUNCH(nothing<<<1, 0>>>());
    LAUNCH(nothing<<<1, 1025>>>());
    LAUNCH(nothing<<<1, dim3(32, 32, 2)>>>());
    LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    LAUNCH(bounded<<<1, 65>>>());
    LAUNCH(nothing<<<1, 1, 49153>>>());
    CALL(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
    LAUNCH(nothing<<<1, 1, 49153>>>());
    CALL(cudaLaunchKernel(add, 1, 4, arguments));
    CALL(cudaLaunchKernel(add, 0, 4, arguments));
    CALL(cudaLaunchKernel(add, 1, 4, nullptr));
    CALL(cudaLaunchKernel((const void*)nullptr, 1, 4, arguments));
    CALL(cudaLaunchKernel((const void*)upload, 1, 4, arguments));
    CALL(cudaLaunchCooperativeKernel(add, 2, 2, arguments));
    CALL(cudaLaunchCooperativeKernel(nothing, 0, 1, nullptr));
    CALL(cudaLaunchCooperativeKernel(nothing, 100000, 1024, nullptr));
    cudaKernel_t kernel;
    CALL(cudaGetKernel(&kernel, (const void*)upload));
    CALL(cudaGetKernel(&kernel, add));
    CALL(cudaLaunchKernel((const void*)kernel, 1, 4, arguments));
    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config = {2, 2, 0, 0, &cooperative, 1};
    CALL(cudaLaunchKernelEx(&config, add, x, 10));
    config.gridDim = 0;
    CALL(cudaLaunchKernelEx(&config, nothing));
    config.gridDim = 1000000;
    CALL(cudaLaunchKernelEx(&config, nothing));
    SHOW(digits(x));
}

SCENARIO(runtime_functions) {
    cudaFuncAttributes a;
    cudaFunction_t function;
    int blocks, threads;
    CALL(cudaFuncGetAttributes(nullptr, add));
    CALL(cudaFuncGetAttributes(&a, (const void*)nullptr));
    CALL(cudaFuncGetAttributes(&a, (const void*)upload));
    CALL(cudaFuncGetAttributes(&a, bounded));
    SHOW(a.maxThreadsPerBlock);
    CALL(cudaFuncSetAttribute(staged<int>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    CALL(cudaFuncSetAttribute(staged<int>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    CALL(cudaFuncSetAttribute(staged<int>, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    CALL(cudaFuncSetAttribute(staged<int>, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    CALL(cudaFuncSetAttribute(staged<int>, cudaFuncAttribute(0), 1));
    CALL(cudaFuncSetAttribute(upload, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    CALL(cudaFuncSetCacheConfig(add, cudaFuncCachePreferL1));
    CALL(cudaFuncGetAttributes(&a, staged<int>));
    SHOW(a.sharedSizeBytes);
    SHOW(a.constSizeBytes);
    SHOW(a.localSizeBytes);
    SHOW(a.numRegs > 0);
    SHOW(a.binaryVersion / 10 == attribute(cudaDevAttrComputeCapabilityMajor));
    SHOW(a.maxDynamicSharedSizeBytes);
    SHOW(a.preferredShmemCarveout);
    CALL(cudaGetFuncBySymbol(&function, (const void*)add));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 0, 0));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, upload, 32, 0));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
    SHOW(blocks);
    CALL(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, add));
    SHOW(threads);
    SHOW(blocks / attribute(cudaDevAttrMultiProcessorCount));
}

static void wait_for(void* flag) {
    while (!*(std::atomic<bool>*)flag) std::this_thread::yield();
}

static void note_status(cudaStream_t, cudaError_t status, void* noted) { *(int*)noted = 1000 + status; }

SCENARIO(runtime_streams) {
    int *x = upload(), number = 0;
    unsigned flags;
    unsigned long long ids[2];
    float time = -1;
    cudaStream_t first, second;
    cudaEvent_t before, after, untimed;
    std::atomic<bool> is_released(false);
    CALL(cudaStreamCreate(nullptr));
    CALL(cudaStreamCreateWithFlags(&first, 2));
    CALL(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CALL(cudaStreamCreateWithPriority(&second, 0, -100));
    CALL(cudaStreamGetFlags(first, &flags));
    SHOW(flags);
    CALL(cudaStreamGetPriority(second, &number));
    SHOW(number);
    CALL(cudaStreamGetDevice(second, &number));
    SHOW(number);
    CALL(cudaStreamGetId(first, &ids[0]));
    CALL(cudaStreamGetId(second, &ids[1]));
    SHOW(ids[0] != ids[1]);
    CALL(cudaEventCreateWithFlags(&before, 64));
    CALL(cudaEventCreate(&before));
    CALL(cudaEventCreate(&after));
    CALL(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    CALL(cudaEventElapsedTime(&time, before, after));
    CALL(cudaEventRecord(nullptr));
    // A kernel's first launch loads it, which waits for every stream.
    LAUNCH(add<<<1, 4, 0, first>>>(x, 1));
    CALL(cudaEventRecord(before, first));
    CALL(cudaLaunchHostFunc(first, nullptr, nullptr));
    CALL(cudaLaunchHostFunc(first, wait_for, &is_released));
    CALL(cudaEventRecord(after, first));
    CALL(cudaStreamQuery(first));
    CALL(cudaEventQuery(after));
    CALL(cudaEventElapsedTime(&time, before, after));
    is_released = true;
    CALL(cudaStreamWaitEvent(second, after));
    LAUNCH(add<<<1, 4, 0, second>>>(x, 10));
    CALL(cudaStreamAddCallback(second, note_status, &number, 1));
    CALL(cudaStreamAddCallback(second, note_status, &number, 0));
    CALL(cudaEventRecordWithFlags(untimed, second));
    CALL(cudaEventSynchronize(untimed));
    SHOW(number);
    SHOW(digits(x));
    CALL(cudaEventElapsedTime(&time, before, untimed));
    CALL(cudaEventElapsedTime(nullptr, before, after));
    CALL(cudaEventElapsedTime(&time, before, after));
    SHOW(time >= 0);
    CALL(cudaEventDestroy(before));
    CALL(cudaStreamSynchronize(cudaStreamPerThread));
    CALL(cudaStreamDestroy(0));
    CALL(cudaStreamDestroy(first));
}

// The names that `--default-stream per-thread` gives these functions.
extern "C" {
decltype(cudaStreamBeginCapture) cudaStreamBeginCapture_ptsz;
decltype(cudaStreamEndCapture) cudaStreamEndCapture_ptsz;
decltype(cudaMemsetAsync) cudaMemsetAsync_ptsz;
decltype(cudaMemcpy) cudaMemcpy_ptds;
}

SCENARIO(runtime_graphs) {
    int *x = upload(), *p, value = 0;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamCaptureStatus state;
    cudaStreamCreate(&stream);
    CALL(cudaStreamEndCapture(stream, &graph));
    CALL(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CALL(cudaStreamIsCapturing(stream, &state));
    SHOW(state);
    LAUNCH(add<<<1, 4, 0, stream>>>(x, 10));
    CALL(cudaStreamEndCapture(stream, &graph));
    SHOW(digits(x));
    CALL(cudaGraphInstantiate(&exec, nullptr));
    CALL(cudaGraphInstantiate(&exec, graph));
    CALL(cudaGraphUpload(exec, stream));
    CALL(cudaGraphLaunch(exec, stream));
    CALL(cudaGraphLaunch(exec, 0));
    SHOW(digits(x));
    CALL(cudaGraphExecDestroy(exec));
    CALL(cudaGraphDestroy(graph));
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CALL(cudaMalloc(&p, 4));
    LAUNCH(add<<<1, 4, 0, stream>>>(x, 10));
    CALL(cudaStreamEndCapture(stream, &graph));
    // Only the per-thread default stream can capture.
    CALL(cudaStreamBeginCapture_ptsz(0, cudaStreamCaptureModeGlobal));
    CALL(cudaStreamIsCapturing(cudaStreamPerThread, &state));
    SHOW(state);
    CALL(cudaMemsetAsync_ptsz(x, 0, 4, 0));
    CALL(cudaStreamEndCapture_ptsz(0, &graph));
    CALL(cudaMemcpy_ptds(&value, x, 4, cudaMemcpyDeviceToHost));
    SHOW(value);
    CALL(cudaGraphInstantiateWithFlags(&exec, graph));
    CALL(cudaGraphLaunch(exec, cudaStreamPerThread));
    CALL(cudaMemcpy_ptds(&value, x, 4, cudaMemcpyDeviceToHost));
    SHOW(value);
}

static void* entry_point(const char* name, unsigned version) {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault);
    return function;
}

SCENARIO(runtime_entry_points) {
    void* function = &function;
    cudaDriverEntryPointQueryResult outcome;
    CALL(cudaGetDriverEntryPointByVersion("cuNothing", &function, 12000, 0, &outcome));
    SHOW(outcome);
    SHOW(function == nullptr);
    CALL(cudaGetDriverEntryPointByVersion("cuNothing", &function, 12000, 0));
    CALL(cudaGetDriverEntryPointByVersion("cuMemAlloc_v2", &function, 12000, 0, &outcome));
    SHOW(outcome);
    CALL(cudaGetDriverEntryPointByVersion("cuMemAlloc", &function, 99000, 0, &outcome));
    CALL(cudaGetDriverEntryPointByVersion("cuMemAlloc", &function, 12000, 4, &outcome));
    CALL(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, 0, &outcome));
    SHOW(outcome);
    SHOW(function == entry_point("cuTensorMapEncodeTiled", 12000));
    CALL(cudaGetDriverEntryPoint("cuMemAdvise", &function, 0));
    SHOW(function == entry_point("cuMemAdvise", 12020));
    SHOW(function == entry_point("cuMemAdvise", 12010));
    CALL(cudaGetDriverEntryPoint("cuCtxGetDevice", &function, 0));
    SHOW(function == entry_point("cuCtxGetDevice", 12080));
    // The two APIs share a context, its memory and its functions.
    int *x = upload(), amount = 10;
    void* arguments[] = {&x, &amount};
    cudaFunction_t kernel;
    cudaGetFuncBySymbol(&kernel, (const void*)add);
    auto launch = (decltype(&cuLaunchKernel))entry_point("cuLaunchKernel", 12000);
    SHOW(launch(kernel, 1, 1, 1, 4, 1, 1, 0, 0, arguments, nullptr));
    SHOW(digits(x));
    SHOW(((decltype(&cuMemFree))entry_point("cuMemFree", 12000))((CUdeviceptr)x));
}

SCENARIO(hopper_runtime) {
    int *x = upload(), number;
    cudaFuncAttributes a;
    cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeClusterDimension},
                                         {cudaLaunchAttributeProgrammaticStreamSerialization}};
    attributes[0].val.clusterDim = {2, 1, 1};
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {4, 1, 0, 0, attributes, 2};
    LAUNCH(add<<<1, 4>>>(x, 1));
    CALL(cudaLaunchKernelEx(&config, rank_in_cluster, x));
    SHOW(digits(x));
    CALL(cudaOccupancyMaxActiveClusters(&number, rank_in_cluster, &config));
    SHOW(number > 0);
    CALL(cudaOccupancyMaxPotentialClusterSize(&number, rank_in_cluster, &config));
    SHOW(number);
    config.gridDim = 3;
    CALL(cudaLaunchKernelEx(&config, nothing));
    config.gridDim = attributes[0].val.clusterDim.x = 16;
    CALL(cudaLaunchKernelEx(&config, nothing));
    CALL(cudaFuncSetAttribute(nothing, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    CALL(cudaLaunchKernelEx(&config, nothing));
    CALL(cudaFuncGetAttributes(&a, nothing));
    SHOW(a.ptxVersion);
    SHOW(a.nonPortableClusterSizeAllowed);
    SHOW(a.clusterSchedulingPolicyPreference);
}
