//! The message for a compile that failed: the compiler's log, and the likely remedy.

use super::hip;
use super::plan::CompilePlan;
use super::source::Compiler;
use super::toolkit::PACKAGES;
use crate::base::env;
use crate::base::error::{Error, ErrorKind};

/// The most of a compiler's log that a message holds.
const LOG_LINES: usize = 80;

/// NVIDIA's wheels, each with the beginnings of the names of its headers. The first match counts.
const WHEELS: [(&str, &[&str]); 11] = [
    ("nvidia-cuda-crt", &["crt/"]),
    (
        "nvidia-cuda-cccl",
        &[
            "cub/",
            "thrust/",
            "cuda/std/",
            "cuda/atomic",
            "cuda/barrier",
            "cuda/pipeline",
            "cuda/ptx",
            "nv/",
        ],
    ),
    (
        "nvidia-cuda-runtime",
        &[
            "cuda_fp",
            "cuda_bf16.h",
            "cuda_runtime",
            "cuda_pipeline",
            "cooperative_groups",
            "cuComplex.h",
            "mma.h",
            "vector_types.h",
            "math_constants.h",
        ],
    ),
    ("nvidia-cublas", &["cublas"]),
    ("nvidia-curand", &["curand"]),
    ("nvidia-cufft", &["cufft"]),
    ("nvidia-cusparse", &["cusparse"]),
    ("nvidia-cusolver", &["cusolver"]),
    ("nvidia-nvtx", &["nvtx3/"]),
    ("nvidia-cudnn-cu13", &["cudnn"]),
    ("nvidia-nccl-cu13", &["nccl"]),
];

const HOST_CODE: &str = "NVRTC takes device code only. If the file has host code or host headers, \
                         compile it with `Source::file(..).with_nvcc()`.";
const UNANNOTATED: &str = "CUTLASS and CuTe have functions with no `__device__`, which NVRTC takes \
                           for host code. Add `.option(\"-default-device\")` to the source.";
const NO_CUTLASS: &str = "CUTLASS is no part of the toolkit. Give its `include` folder to \
                          `.include_dir(..)`. The wheel `nvidia-cutlass` has a copy.";

impl CompilePlan {
    /// Turns a compiler's log into the message for `what` having failed.
    pub fn explain(&self, what: &str, error: Error) -> Error {
        if error.kind() != ErrorKind::Compile {
            return error;
        }
        let root = format!(
            "{}{}",
            env::package_root().display(),
            std::path::MAIN_SEPARATOR
        );
        let log = error.to_string();
        let hints = self.hints(&log);
        // A root as short as `/` is no prefix to remove: it would match inside every path.
        let log = if root.len() > 2 {
            log.replace(&root, "")
        } else {
            log
        };
        let mut lines: Vec<_> = log.trim_end().lines().collect();
        if lines.len() > LOG_LINES {
            lines.splice(LOG_LINES - 2..lines.len() - 1, ["[…]"]);
        }
        lines.extend(hints.iter().flat_map(|hint| ["", hint]));
        Error::new(
            ErrorKind::Compile,
            format!("{what} does not compile:\n\n{}", lines.join("\n")),
        )
    }

    fn hints(&self, log: &str) -> Vec<String> {
        let is_nvrtc = self.compiler == Compiler::Nvrtc;
        let is_in_cutlass = |text: &str| text.contains("cutlass/") || text.contains("cute/");
        let host_functions: Vec<_> = log
            .lines()
            .filter(|line| line.contains("JIT mode"))
            .collect();
        if let Some(hint) = hip::hint(log, log.lines().find_map(missing_header)) {
            return vec![hint];
        }
        let mut hints = Vec::new();
        if let Some(header) = log.lines().find_map(missing_header) {
            let has_header = |starts: &[&str]| starts.iter().any(|start| header.starts_with(start));
            if let Some((wheel, _)) = WHEELS.iter().find(|(_, starts)| has_header(starts)) {
                hints.push(how_to_install(header, wheel));
                // The libraries' headers declare host functions.
                if is_nvrtc && !PACKAGES.contains(wheel) && !header.contains("_kernel") {
                    hints.push(HOST_CODE.to_owned());
                }
            } else if is_in_cutlass(header) {
                hints.push(NO_CUTLASS.to_owned());
            } else if is_nvrtc && log.contains(&format!("<{header}>")) {
                hints.push(HOST_CODE.to_owned());
            }
        } else if host_functions.iter().any(|line| is_in_cutlass(line)) {
            hints.push(UNANNOTATED.to_owned());
        } else if !host_functions.is_empty() {
            hints.push(HOST_CODE.to_owned());
        }
        hints
    }
}

/// The header that NVRTC, or the host compiler under nvcc, says that it cannot find.
fn missing_header(line: &str) -> Option<&str> {
    if let Some((_, quoted)) = line.split_once("open source file \"") {
        return quoted.split('"').next();
    }
    let (_, complaint) = line.split_once("fatal error: ")?;
    complaint.strip_suffix(": No such file or directory")
}

fn how_to_install(header: &str, wheel: &str) -> String {
    let mut pinned = PACKAGES.split(' ');
    let wheel = pinned.find(|pin| pin.starts_with(wheel)).unwrap_or(wheel);
    format!(
        "`{header}` is in a full CUDA toolkit, and for CUDA 13 in NVIDIA's wheel `{wheel}`. Install \
         that where the compiler's wheels are, or set GPUTEST_CUDA_HOME to a toolkit."
    )
}
