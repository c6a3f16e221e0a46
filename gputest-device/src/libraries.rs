//! NVIDIA's libraries that host code calls, with the names of their functions.
//!
//! The lists in `functions/` cover CUDA 11.4 to 13.4. A binding may look up every name at once, so
//! whatever stands in for a library must have them all.

/// One of NVIDIA's libraries.
#[derive(Clone, Copy, Debug)]
pub struct NvidiaLibrary {
    /// Its name for the linker, such as `cuda` for `libcuda.so`.
    pub name: &'static str,
    /// The status with which it says that it could not start.
    pub not_initialised: i32,
    functions: &'static str,
}

impl NvidiaLibrary {
    /// The driver.
    pub const CUDA: Self = Self::new("cuda", 3, include_str!("../functions/cuda.txt"));
    /// The compiler.
    pub const NVRTC: Self = Self::new("nvrtc", 11, include_str!("../functions/nvrtc.txt"));
    /// cuBLAS.
    pub const CUBLAS: Self = Self::new("cublas", 1, include_str!("../functions/cublas.txt"));
    /// cuBLASLt.
    pub const CUBLAS_LT: Self = Self::new("cublasLt", 1, include_str!("../functions/cublasLt.txt"));
    /// cuRAND.
    pub const CURAND: Self = Self::new("curand", 101, include_str!("../functions/curand.txt"));
    /// The runtime, of CUDA 12 and 13, with the hooks that objects from nvcc call.
    pub const CUDART: Self = Self::new("cudart", 3, include_str!("../functions/cudart.txt"));
    /// All of the above.
    pub const ALL: [Self; 6] = [
        Self::CUDA,
        Self::NVRTC,
        Self::CUBLAS,
        Self::CUBLAS_LT,
        Self::CURAND,
        Self::CUDART,
    ];

    const fn new(name: &'static str, not_initialised: i32, functions: &'static str) -> Self {
        Self {
            name,
            not_initialised,
            functions,
        }
    }

    /// The names of its functions.
    pub fn functions(self) -> impl Iterator<Item = &'static str> {
        self.functions.split_ascii_whitespace()
    }
}
