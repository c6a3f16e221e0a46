// The built-in functions of OpenCL C that libclc lacks or gets wrong for NVIDIA's cards. They are linked before libclc.
// They have no line information, so each instruction takes the line of the user's call.

// clang's own declarations of a name vanish once one overload is defined, and those of this header do not.
#include <opencl-c.h>

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define BUILT_IN __attribute__((overloadable, always_inline))
#define INTERNAL static __attribute__((overloadable, always_inline))

// Applies a macro to each width of vector, and then also to the scalar, whose width is spelt as nothing.
#define VECTORS(F, ...) F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define WIDTHS(F, ...) F(, __VA_ARGS__) VECTORS(F, __VA_ARGS__)

#include "work_items.cl"
#include "collectives.cl"
#include "atomics.cl"
#include "maths.cl"
#include "half.cl"
