// Each kernel in this folder has one fault when FAULTY is 1, and is its own corrected twin when it is 0.
// A report must name every line that is marked `<- here`. tests/faulty/cases.rs has each launch and its right result.
#pragma once

constexpr bool faulty = FAULTY;

// `in` holds 0 to 127, `out` is unwritten, and `work` holds 256 zeros.
#define KERNEL(name) extern "C" __global__ void name(const int* in, int* out, int* work)
