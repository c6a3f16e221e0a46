// HIP's older bfloat16: a struct of bits, whose arithmetic is that of float, rounded to nearest even.
#pragma once

#include <cuda_bf16.h>
#include <hip/hip_runtime.h>

#define GPUTEST_BOTH __host__ __device__ __forceinline__

struct hip_bfloat16 {
    enum truncate_t { truncate };

    uint16_t data;

    hip_bfloat16() = default;
    explicit GPUTEST_BOTH hip_bfloat16(float x) : data(__nv_bfloat16_raw(__float2bfloat16_rn(x)).x) {}
    explicit GPUTEST_BOTH hip_bfloat16(float x, truncate_t) : data(__nv_bfloat16_raw(__float2bfloat16_rz(x)).x) {}

    static GPUTEST_BOTH hip_bfloat16 round_to_bfloat16(float x) { return hip_bfloat16(x); }
    static GPUTEST_BOTH hip_bfloat16 round_to_bfloat16(float x, truncate_t) { return hip_bfloat16(x, truncate); }

    GPUTEST_BOTH hip_bfloat16& operator=(float x) { return *this = hip_bfloat16(x); }
    GPUTEST_BOTH operator float() const { return __bfloat162float(__nv_bfloat16_raw{data}); }
};

#define GPUTEST_ARITHMETIC(op)                                                                                       \
    GPUTEST_BOTH hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) op float(b)); } \
    GPUTEST_BOTH hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { return a = a op b; }
GPUTEST_ARITHMETIC(+)
GPUTEST_ARITHMETIC(-)
GPUTEST_ARITHMETIC(*)
GPUTEST_ARITHMETIC(/)
#undef GPUTEST_ARITHMETIC

// Comparisons need no operators, since each side converts to float.
GPUTEST_BOTH hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
GPUTEST_BOTH hip_bfloat16 operator-(hip_bfloat16 a) {
    a.data ^= 0x8000;
    return a;
}
GPUTEST_BOTH hip_bfloat16& operator++(hip_bfloat16& a) { return a += hip_bfloat16(1.0f); }
GPUTEST_BOTH hip_bfloat16& operator--(hip_bfloat16& a) { return a -= hip_bfloat16(1.0f); }
GPUTEST_BOTH hip_bfloat16 operator++(hip_bfloat16& a, int) {
    const hip_bfloat16 old = a;
    ++a;
    return old;
}
GPUTEST_BOTH hip_bfloat16 operator--(hip_bfloat16& a, int) {
    const hip_bfloat16 old = a;
    --a;
    return old;
}

namespace std {
GPUTEST_BOTH bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
GPUTEST_BOTH bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
GPUTEST_BOTH bool iszero(hip_bfloat16 a) { return (a.data & 0x7fff) == 0; }
}

#undef GPUTEST_BOTH
