// The source of clang.ptx, which is made with no CUDA installed by
//   clang++ -S --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -O2 -Xclang -target-feature -Xclang +ptx70 \
//     clang.cu -o clang.ptx
extern "C" __attribute__((global)) void saxpy(float a, const float* x, float* y, int n) {
    int i = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (i < n) y[i] += a * x[i];
}
