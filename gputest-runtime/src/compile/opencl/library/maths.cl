// ctz, and the native functions, for which libclc asks clang for instructions that it cannot make.

// The ones below the lowest set bit are counted, which also gives the type's width for zero.
#define CTZ(N, T, Unsigned)                                              \
    BUILT_IN T##N ctz(T##N x) {                                          \
        const Unsigned##N bits = as_##Unsigned##N(x);                    \
        const Unsigned##N below = ~bits & (bits - (Unsigned)1);          \
        return as_##T##N(popcount(below));                               \
    }
#define CTZ_OF_EACH_SIGN(T) WIDTHS(CTZ, T, u##T) WIDTHS(CTZ, u##T, u##T)
CTZ_OF_EACH_SIGN(char)
CTZ_OF_EACH_SIGN(short)
CTZ_OF_EACH_SIGN(int)
CTZ_OF_EACH_SIGN(long)

#define EACH_ELEMENT(N, name)                          \
    BUILT_IN float##N name(float##N x) {               \
        for (int i = 0; i < N; ++i) x[i] = name(x[i]); \
        return x;                                      \
    }
#define APPROXIMATE(name, instruction)                               \
    BUILT_IN float name(float x) {                                   \
        __asm__(instruction ".approx.f32 %0, %0;" : "+f"(x));        \
        return x;                                                    \
    }                                                                \
    VECTORS(EACH_ELEMENT, name)
APPROXIMATE(native_sin, "sin")
APPROXIMATE(native_cos, "cos")
APPROXIMATE(native_exp2, "ex2")
APPROXIMATE(native_log2, "lg2")

#define DERIVED_NATIVES(N, T)                                                           \
    BUILT_IN T##N native_tan(T##N x) { return native_sin(x) / native_cos(x); }          \
    BUILT_IN T##N native_exp(T##N x) { return native_exp2(x * M_LOG2E_F); }             \
    BUILT_IN T##N native_exp10(T##N x) { return native_exp2(x * (M_LN10_F * M_LOG2E_F)); } \
    BUILT_IN T##N native_log(T##N x) { return native_log2(x) * M_LN2_F; }               \
    BUILT_IN T##N native_log10(T##N x) { return native_log2(x) * (M_LN2_F * M_LOG10E_F); } \
    BUILT_IN T##N native_powr(T##N x, T##N y) { return native_exp2(y * native_log2(x)); }
WIDTHS(DERIVED_NATIVES, float)
