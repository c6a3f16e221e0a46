//! The macros that launch kernels and call their launchers.

/// Lets a `#[repr(C)]` struct be uploaded, or passed to a kernel by value. It may have padding.
///
/// ```
/// use gputest::prelude::*;
///
/// #[derive(Clone, Copy, DeviceValue)]
/// #[repr(C)]
/// struct Rows {
///     count: i32,
///     data: DevicePtr<f32>,
/// }
/// ```
pub use gputest_macros::DeviceValue;
/// Calls a C++ host function, waits for all that it starts, and fails on any fault:
/// `call_host!(module, name<T, {N}>(arguments))`.
///
/// ```
/// use gputest::prelude::*;
///
/// let gpu = Gpu::new();
/// let source = Source::inline(
///     "__global__ void count(int* y) { y[threadIdx.x] = threadIdx.x; }
///
///      int fill(int* y, int n, cudaStream_t stream) {
///          count<<<1, n, 0, stream>>>(y);
///          return n - 1;
///      }",
/// );
/// let ops = gpu.compile(source.with_nvcc());
/// let mut y = gpu.output::<i32>(3);
/// assert_eq!(call_host!(ops, fill(&mut y, 3, Null) -> i32), 2);
/// unit_check!(y, [0, 1, 2]);
/// ```
///
/// - The source must be compiled [with nvcc](crate::Source::with_nvcc).
/// - The name, the template arguments and the arguments are as in [`launch!`], and are checked in the
///   same way. [`Null`](crate::Null) is the default stream.
/// - `-> Type` gives the function's result, as any [`DeviceValue`](trait@crate::DeviceValue).
/// - The call fails if the function returns a `cudaError_t` that is an error, leaves one pending, throws,
///   or calls `exit`.
pub use gputest_macros::call_host;
/// Launches a kernel, waits for it, and fails on any fault:
/// `launch!(module, name<T, {N}><<<grid, block, shared_bytes>>>(arguments))`.
///
/// ```
/// use gputest::prelude::*;
///
/// let gpu = Gpu::new();
/// let kernels = gpu.compile(Source::inline(
///     "template <class T, int STEP> __global__ void count(T* y, T first) {
///          y[threadIdx.x] = first + STEP * threadIdx.x;
///      }",
/// ));
/// let (mut y, step) = (gpu.output::<i64>(3), 10);
/// launch!(kernels, count<i64, {step}><<<1, y.len()>>>(&mut y, 5i64));
/// unit_check!(y, [5i64, 15, 25]);
/// ```
///
/// - The name is `scale`, `ns::scale`, or `{expr}` for a string. `cooperative` before it makes a
///   cooperative launch, and `dependent` a programmatic dependent launch on the previous one.
/// - A template argument is a [`CudaType`](crate::CudaType), a literal, or `{expr}` for any value
///   that displays as C++.
/// - The grid and the block are each an integer, or a tuple of two or three.
/// - The bytes of shared memory are optional. Above 48 KiB, gputest opts in for you.
/// - A last `cluster = (2, 1, 1)` between the chevrons gives the blocks of a cluster, as a grid is
///   given. Clusters and dependent launches need sm_90.
/// - An argument is `&buffer` (read-only), `&mut buffer`, a view, an `Option` of one of those,
///   [`Null`](crate::Null), or any [`DeviceValue`](trait@crate::DeviceValue).
///
/// Arguments are evaluated in order and borrow nothing, so `(&x, &mut x, x.len() as i32)` compiles.
/// Bytes that two arguments share are writable if either argument is. Arguments are checked against
/// the kernel's parameters before it runs.
pub use gputest_macros::launch;
/// [`call_host!`], returning a `Result` with [`gputest::Error`](crate::Error).
///
/// ```
/// use gputest::prelude::*;
///
/// let gpu = Gpu::new();
/// let source = Source::inline("cudaError_t refuse() { return cudaErrorInvalidValue; }");
/// let ops = gpu.compile(source.with_nvcc());
/// let error = try_call_host!(ops, refuse()).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::HostFunction);
/// ```
pub use gputest_macros::try_call_host;
/// [`launch!`], returning `Result<(), gputest::Error>`.
///
/// ```
/// use gputest::prelude::*;
///
/// let gpu = Gpu::new();
/// let source = Source::inline("__global__ void fill(int* y) { y[threadIdx.x] = 1; }");
/// let kernels = gpu.compile(source);
/// let error = try_launch!(kernels, fill<<<1, 33>>>(&mut gpu.output::<i32>(32))).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Fault(FindingKind::OutOfBounds));
/// ```
pub use gputest_macros::try_launch;
pub use gputest_runtime::DeviceValue;
