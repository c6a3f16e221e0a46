// The operations on 16-bit floats, to which CUDA and HIP give the same names.
#pragma once

// tests/suites/half_arithmetic/op.rs has the same order. A unary operation leaves b alone.
enum Op {
    Add, Sub, Mul, Div, Floor, Trunc, Ceil, Rint, Sin, Cos, Exp, Exp2, Log2, Log, Log10, Sqrt, Neg, Rcp,
    Abs, Min, Max, MinNan, MaxNan,
};

template <class V> __device__ V on_one(int op, V a, V b) {
    switch (op) {
        case Add: return __hadd(a, b);
        case Sub: return __hsub(a, b);
        case Mul: return __hmul(a, b);
        case Div: return __hdiv(a, b);
        case Floor: return hfloor(a);
        case Trunc: return htrunc(a);
        case Ceil: return hceil(a);
        case Rint: return hrint(a);
        case Sin: return hsin(a);
        case Cos: return hcos(a);
        case Exp: return hexp(a);
        case Exp2: return hexp2(a);
        case Log2: return hlog2(a);
        case Log: return hlog(a);
        case Log10: return hlog10(a);
        case Sqrt: return hsqrt(a);
        case Neg: return __hneg(a);
        case Rcp: return hrcp(a);
        case Abs: return __habs(a);
        case Min: return __hmin(a, b);
        case Max: return __hmax(a, b);
        case MinNan: return __hmin_nan(a, b);
        case MaxNan: return __hmax_nan(a, b);
        default: return a;
    }
}

template <class V> __device__ V on_pair(int op, V a, V b) {
    switch (op) {
        case Add: return __hadd2(a, b);
        case Sub: return __hsub2(a, b);
        case Mul: return __hmul2(a, b);
        case Div: return __h2div(a, b);
        case Floor: return h2floor(a);
        case Trunc: return h2trunc(a);
        case Ceil: return h2ceil(a);
        case Rint: return h2rint(a);
        case Sin: return h2sin(a);
        case Cos: return h2cos(a);
        case Exp: return h2exp(a);
        case Exp2: return h2exp2(a);
        case Log2: return h2log2(a);
        case Log: return h2log(a);
        case Log10: return h2log10(a);
        case Sqrt: return h2sqrt(a);
        case Neg: return __hneg2(a);
        case Rcp: return h2rcp(a);
        case Abs: return __habs2(a);
        case Min: return __hmin2(a, b);
        case Max: return __hmax2(a, b);
        case MinNan: return __hmin2_nan(a, b);
        case MaxNan: return __hmax2_nan(a, b);
        default: return a;
    }
}
