// Conversions between element types, spelt the same way for all of them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The type that sums and products of T are formed in.
template <class T> struct Wide { using Type = T; };
template <> struct Wide<__half> { using Type = float; };
template <> struct Wide<__nv_bfloat16> { using Type = float; };

template <class T> __device__ typename Wide<T>::Type widen(T x) { return static_cast<typename Wide<T>::Type>(x); }
