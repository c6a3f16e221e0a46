// The functions of cl_khr_fp16. Most widen to float, which is exact, and round the result once.

#define CAST(x, T) ((T)(x))
#define CONVERSIONS(N, cast)                                         \
    INTERNAL float##N widen(half##N x) { return cast(x, float##N); } \
    INTERNAL half##N narrow(float##N x) { return cast(x, half##N); } \
    INTERNAL half##N narrow(double##N x) { return cast(x, half##N); }
CONVERSIONS(, CAST)
VECTORS(CONVERSIONS, __builtin_convertvector)

#define UNARY_OF_WIDTH(N, name) BUILT_IN half##N name(half##N x) { return narrow(name(widen(x))); }
#define UNARY(name) WIDTHS(UNARY_OF_WIDTH, name)
UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi) UNARY(atan) UNARY(atanh) UNARY(atanpi)
UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(cospi) UNARY(degrees) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp10)
UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2)
UNARY(logb) UNARY(radians) UNARY(rint) UNARY(round) UNARY(rsqrt) UNARY(sign) UNARY(sin) UNARY(sinh) UNARY(sinpi)
UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(tanpi) UNARY(tgamma) UNARY(trunc)

#define BINARY_OF_WIDTH(N, name) BUILT_IN half##N name(half##N x, half##N y) { return narrow(name(widen(x), widen(y))); }
#define BINARY(name) WIDTHS(BINARY_OF_WIDTH, name)
BINARY(atan2) BINARY(atan2pi) BINARY(copysign) BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot)
BINARY(max) BINARY(maxmag) BINARY(min) BINARY(minmag) BINARY(pow) BINARY(powr) BINARY(remainder) BINARY(step)

#define OTHERS(N, unused)                                                                                            \
    BUILT_IN half##N fma(half##N a, half##N b, half##N c) { return __builtin_elementwise_fma(a, b, c); }             \
    BUILT_IN half##N mad(half##N a, half##N b, half##N c) { return fma(a, b, c); }                                   \
    BUILT_IN half##N clamp(half##N x, half##N low, half##N high) { return fmin(fmax(x, low), high); }                \
    BUILT_IN half##N mix(half##N x, half##N y, half##N a) { return narrow(mix(widen(x), widen(y), widen(a))); }      \
    BUILT_IN half##N ldexp(half##N x, int##N n) { return narrow(ldexp(widen(x), n)); }                               \
    BUILT_IN half##N pown(half##N x, int##N n) { return narrow(pown(widen(x), n)); }                                 \
    BUILT_IN half##N select(half##N a, half##N b, ushort##N c) { return select(a, b, as_short##N(c)); }
WIDTHS(OTHERS, )

// clang 19 crashes on a comparison of pairs of shorts, so a vector's signs are spread by a shift.
#define SELECT(N, unused)                                                            \
    BUILT_IN half##N select(half##N a, half##N b, short##N c) {                      \
        const short##N mask = c >> (short)15;                                        \
        return as_half##N((as_short##N(a) & ~mask) | (as_short##N(b) & mask));       \
    }
BUILT_IN half select(half a, half b, short c) { return c ? b : a; }
VECTORS(SELECT, )

#define WITH_SCALARS(N, unused)                                                                               \
    BUILT_IN half##N fmax(half##N x, half y) { return fmax(x, (half##N)y); }                                  \
    BUILT_IN half##N fmin(half##N x, half y) { return fmin(x, (half##N)y); }                                  \
    BUILT_IN half##N max(half##N x, half y) { return fmax(x, y); }                                            \
    BUILT_IN half##N min(half##N x, half y) { return fmin(x, y); }                                            \
    BUILT_IN half##N clamp(half##N x, half low, half high) { return fmin(fmax(x, low), high); }               \
    BUILT_IN half##N mix(half##N x, half##N y, half a) { return mix(x, y, (half##N)a); }
VECTORS(WITH_SCALARS, )

#define GEOMETRY(N)                                                                     \
    BUILT_IN half dot(half##N x, half##N y) { return dot(widen(x), widen(y)); }         \
    BUILT_IN half length(half##N x) { return length(widen(x)); }                        \
    BUILT_IN half distance(half##N x, half##N y) { return distance(widen(x), widen(y)); } \
    UNARY_OF_WIDTH(N, normalize)
GEOMETRY() GEOMETRY(2) GEOMETRY(3) GEOMETRY(4)

#define CLASS_OF_WIDTH(N, name) BUILT_IN short##N name(half##N x) { return convert_short##N(name(widen(x))); }
#define CLASS(name) BUILT_IN int name(half x) { return name(widen(x)); } VECTORS(CLASS_OF_WIDTH, name)
CLASS(isfinite) CLASS(isinf) CLASS(isnan) CLASS(signbit)

#define LOAD(N, space)                                                  \
    BUILT_IN half##N vload##N(size_t offset, const space half* p) {     \
        half##N x;                                                      \
        for (int i = 0; i < N; ++i) x[i] = p[offset * N + i];           \
        return x;                                                       \
    }
#define STORE(N, space)                                                 \
    BUILT_IN void vstore##N(half##N x, size_t offset, space half* p) {  \
        for (int i = 0; i < N; ++i) p[offset * N + i] = x[i];           \
    }
VECTORS(LOAD, global) VECTORS(LOAD, local) VECTORS(LOAD, private) VECTORS(LOAD, constant)
VECTORS(STORE, global) VECTORS(STORE, local) VECTORS(STORE, private)

// An integer that float rounds is far beyond the range of half, so it is rounded only once.
#define TO_HALF(N, T, Wide)                                                                   \
    BUILT_IN half##N convert_half##N(T##N x) { return narrow(convert_##Wide##N(x)); }         \
    BUILT_IN half##N convert_half##N##_rte(T##N x) { return convert_half##N(x); }
#define FROM_HALF(N, T, mode) \
    BUILT_IN T##N convert_##T##N##mode(half##N x) { return convert_##T##N##mode(widen(x)); }
#define INTEGER_CONVERSIONS(T)                                                               \
    WIDTHS(TO_HALF, T, float) WIDTHS(FROM_HALF, T, ) WIDTHS(FROM_HALF, T, _rte)              \
    WIDTHS(FROM_HALF, T, _sat) WIDTHS(FROM_HALF, T, _sat_rte)
INTEGER_CONVERSIONS(char) INTEGER_CONVERSIONS(uchar) INTEGER_CONVERSIONS(short) INTEGER_CONVERSIONS(ushort)
INTEGER_CONVERSIONS(int) INTEGER_CONVERSIONS(uint) INTEGER_CONVERSIONS(long) INTEGER_CONVERSIONS(ulong)
WIDTHS(FROM_HALF, float, ) WIDTHS(FROM_HALF, double, )
WIDTHS(TO_HALF, half, float) WIDTHS(TO_HALF, float, float) WIDTHS(TO_HALF, double, double)
