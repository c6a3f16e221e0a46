// The optimiser rewrites each marked line. A mutant must still be the change to the source that it names.
extern "C" __global__ void faithful(const float* x, const float* bias, float* y, int mode) {
    int i = threadIdx.x;
    if (i < 2)  // Its bound becomes 1.
        y[i] = x[i] * x[i] + bias[i];  // It is fused.
    if (mode == 0) {  // Its arms change places.
        y[4 + i] = expf(x[i]);
    } else {
        y[8 + i] = bias[i] + x[i] * x[i];  // It is fused.
    }
}
