//! Stand-ins for the standard headers, which NVRTC lacks.

use super::hip;

const INTEGERS: &str = include_str!("shims/stdint.h");
const LIMITS: &str = include_str!("shims/limits.h");
const FLOAT: &str = include_str!("shims/float.h");
const MATH: &str = include_str!("shims/math.h");
const STDDEF: &str = include_str!("shims/stddef.h");
/// NVRTC has `assert`, `printf`, `malloc` and `memcpy` built in.
const BUILT_IN: &str = "#include <stddef.h>\n";

/// A C++ header that libcu++ has too.
macro_rules! from_libcudacxx {
    ($name:literal) => {
        (
            $name,
            concat!(
                "#include <cuda/std/",
                $name,
                ">\nnamespace std { using namespace ::cuda::std; }\n"
            ),
        )
    };
}

const SHIMS: &[(&str, &str)] = &[
    ("stdint.h", INTEGERS),
    ("inttypes.h", "#include <stdint.h>\n"),
    ("cstdint", "#include <stdint.h>\n"),
    ("limits.h", LIMITS),
    ("climits", "#include <limits.h>\n"),
    ("float.h", FLOAT),
    ("cfloat", "#include <float.h>\n"),
    ("math.h", MATH),
    ("cmath", include_str!("shims/cmath")),
    ("stddef.h", STDDEF),
    ("cstddef", BUILT_IN),
    ("stdbool.h", ""),
    ("assert.h", BUILT_IN),
    ("cassert", BUILT_IN),
    ("stdio.h", BUILT_IN),
    (
        "cstdio",
        "#include <stddef.h>\nnamespace std { using ::printf; }\n",
    ),
    ("stdlib.h", BUILT_IN),
    (
        "cstdlib",
        "#include <stddef.h>\nnamespace std { using ::abs; using ::malloc; using ::free; }\n",
    ),
    ("string.h", BUILT_IN),
    (
        "cstring",
        "#include <stddef.h>\nnamespace std { using ::memcpy; using ::memset; }\n",
    ),
    // The real one declares host functions, and kernels want only these from it.
    (
        "cuda.h",
        "#pragma once\n\
         #define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)\n\
         typedef struct CUtensorMap_st { alignas(128) unsigned long long opaque[16]; } CUtensorMap;\n",
    ),
    ("algorithm", include_str!("shims/algorithm")),
    from_libcudacxx!("array"),
    from_libcudacxx!("limits"),
    from_libcudacxx!("tuple"),
    from_libcudacxx!("type_traits"),
    from_libcudacxx!("utility"),
];

/// Each header's name and text, with HIP's after them.
pub(super) fn all<'a>() -> impl Iterator<Item = (&'a str, &'a [u8])> {
    SHIMS
        .iter()
        .map(|&(name, text)| (name, text.as_bytes()))
        .chain(hip::headers())
}
