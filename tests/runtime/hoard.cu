// Keeps more values alive than a thread can have registers for, so it takes all that REGISTERS allows.
extern "C" __global__ void __maxnreg__(REGISTERS) hoard(const volatile int* in, volatile int* out) {
    constexpr int COUNT = 260;
    int values[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) values[i] = *in;
#pragma unroll
    for (int i = 0; i < COUNT; i++) out[threadIdx.x] = values[i];
}
