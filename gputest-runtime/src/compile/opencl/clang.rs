//! Finding clang and libclc, and running them.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, io};

use gputest_loops::bytes::Hasher128;
use gputest_sim::Arch;

use super::llvm::{self, KernelMetadata};
use super::ptx;
use crate::base::env;
use crate::base::error::{Error, ErrorKind, Result};
use crate::compile::cache::{self, Retention};
use crate::compile::job::{Compiled, Job};
use crate::compile::options::nearest_supported;
use crate::compile::toolkit;

/// libclc is bitcode, which only the clang of its own version is sure to read.
const CLANG: &str = "clang-19";
/// Where distributions put libclc, under the prefix that has `bin`.
const LIBCLC_FOLDERS: [&str; 3] = ["lib/clc", "lib64/clc", "share/clc"];
const LIBCLC: &str = "nvptx64--nvidiacl.bc";
/// The architectures that this clang knows, from the first with scoped atomics.
const ARCHITECTURES: [u32; 8] = [70, 72, 75, 80, 86, 87, 89, 90];

/// libclc's own target. Its PTX is of the kind that CUDA's driver loads.
const TARGET: [&str; 2] = ["--target=nvptx64-unknown-nvidiacl", "--cuda-feature=+ptx80"];

/// What the device has beyond clang's idea of it. clang knows some features only as macros.
const FEATURES: [&str; 10] = [
    "-Xclang",
    "-cl-ext=+cl_khr_fp16,+cl_khr_subgroups,+cl_khr_int64_base_atomics,\
     +cl_khr_int64_extended_atomics,+__opencl_c_subgroups,+__opencl_c_atomic_order_acq_rel,\
     +__opencl_c_atomic_order_seq_cst,+__opencl_c_program_scope_global_variables",
    "-D__OPENCL_VERSION__=300",
    "-D__opencl_subgroup_builtins=1",
    "-D__opencl_c_work_group_collective_functions",
    "-D__opencl_c_atomic_scope_device",
    "-D__opencl_c_atomic_scope_all_devices",
    "-Dcl_khr_subgroup_extended_types",
    "-Dcl_khr_subgroup_shuffle",
    "-Dcl_khr_subgroup_shuffle_relative",
];

macro_rules! library {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("library/", $name)))),*] };
}
/// The sources of our own built-in functions. The first includes the others.
const LIBRARY: [(&str, &str); 6] = library!(
    "library.cl",
    "work_items.cl",
    "collectives.cl",
    "atomics.cl",
    "maths.cl",
    "half.cl"
);
/// What comes before the user's source.
const PRELUDE: &str = include_str!("library/prelude.cl");

/// The clang and the libclc that this process uses.
pub(crate) struct Installation {
    pub clang: PathBuf,
    pub libclc: PathBuf,
}

pub(crate) fn installation() -> Result<&'static Installation> {
    static INSTALLATION: LazyLock<Result<Installation>> = LazyLock::new(|| {
        let missing = |what: &str| {
            let message = format!(
                "no OpenCL C compiler: {what}.\n\
                 It needs no GPU. On Debian or Ubuntu, install it with\n    \
                 sudo apt-get install clang-19 libclc-19"
            );
            Error::new(ErrorKind::NoCompiler, message)
        };
        let folders = env::program_folders();
        let mut programs = folders.iter().map(|folder| folder.join(CLANG));
        let prefixes = folders.iter().filter_map(|folder| folder.parent());
        let mut libraries = prefixes
            .flat_map(|prefix| LIBCLC_FOLDERS.map(|folder| prefix.join(folder).join(LIBCLC)));
        Ok(Installation {
            clang: programs
                .find(|path| path.is_file())
                .ok_or_else(|| missing(&format!("`{CLANG}` is not on PATH")))?,
            libclc: libraries.find(|path| path.is_file()).ok_or_else(|| {
                missing(&format!(
                    "libclc's `{LIBCLC}` is not in a `lib/clc` beside any folder on PATH"
                ))
            })?,
        })
    });
    INSTALLATION.as_ref().map_err(Error::clone)
}

impl Installation {
    /// All that decides the PTX, apart from a job.
    pub(in crate::compile) fn stamp(&self) -> impl Hash {
        let files = [&self.clang, &self.libclc].map(|file| toolkit::stamp(file));
        (files, TARGET, FEATURES, LIBRARY, PRELUDE)
    }

    fn command(&self, sm: u32) -> Command {
        let mut command = Command::new(&self.clang);
        // The relative paths in options start at the package's root.
        command.current_dir(env::package_root());
        command.args(TARGET).arg(format!("-march=sm_{sm}"));
        command
    }

    /// Our built-in functions, as bitcode.
    fn library(&self, folder: &Path) -> Result<Vec<u8>> {
        let mut key = Hasher128::default();
        self.stamp().hash(&mut key);
        let compile = || {
            for (name, text) in LIBRARY {
                fs::write(folder.join(name), text).map_err(cannot_run)?;
            }
            // clang's header declares image functions whether or not there are images. The
            // functions are optimised where they are inlined.
            let options = "-cl-std=CL3.0 -Xclang -cl-ext=+__opencl_c_images -O2 \
                           -Xclang -disable-llvm-passes -c -emit-llvm -o -";
            let mut command = self.command(ARCHITECTURES[0]);
            command.args(FEATURES).args(options.split(' '));
            let bitcode = output(command.arg(folder.join(LIBRARY[0].0)), folder)?;
            let compiled = Compiled {
                binary: bitcode,
                ..Compiled::default()
            };
            Ok((compiled, Retention::Keep))
        };
        let entry =
            cache::get_or_compile(&env::output_dir().join("ptx"), key.finish_128(), compile)?;
        Ok(entry.binary)
    }
}

/// A failed compile is `ErrorKind::Compile`, with the compiler's log as its whole message.
pub(in crate::compile) fn compile(job: &Job) -> Result<Compiled> {
    let tools = installation()?;
    let plan = job.plan;
    let arch = plan
        .device
        .and_then(|device| nearest_supported(device.card(), &ARCHITECTURES));
    let sm = arch.map_or(ARCHITECTURES[0], Arch::sm);
    let folder = tempfile::tempdir().map_err(cannot_run)?;
    let folder = folder.path();
    let write = |name: &str, contents: &[u8]| {
        let path = folder.join(name);
        fs::write(&path, contents).map_err(cannot_run)?;
        Ok::<_, Error>(path)
    };

    let mut front = tools.command(sm);
    front.args(FEATURES).args(&plan.options);
    front.args(["-cl-kernel-arg-info", "-gline-directives-only"]);
    // The absolute paths of the sources are then kept whole.
    front.arg("-fdebug-compilation-dir=/");
    let library = write("library.bc", &tools.library(folder)?)?;
    for bitcode in [&library, &tools.libclc] {
        front.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]);
        front.arg(bitcode);
    }
    for include_dir in &plan.search.include_dirs {
        front.arg("-I").arg(include_dir);
    }
    let mut path = plan.sources.main();
    if plan.is_inline {
        path = "inline.cl";
        write(path, &plan.inline_text())?;
        front.arg("-iquote").arg(env::package_root());
    }
    let main = PRELUDE.to_owned() + &plan.including_text(path);
    front.arg(write("gputest-launch.cl", main.as_bytes())?);
    let module = output(front.args(["-S", "-emit-llvm", "-o", "-"]), folder)?;
    let module = String::from_utf8_lossy(&module);
    llvm::require_definitions(&module)?;
    let kernels = llvm::kernels(&module);
    kernels.iter().try_for_each(KernelMetadata::require_warps)?;

    let mut back = tools.command(sm);
    back.arg(write(
        "module.ll",
        llvm::with_kernels_inlined(&module).as_bytes(),
    )?);
    // A function that the first run did not optimise is marked, and stays as it is.
    back.args(["-O2", "-fno-dwarf-directory-asm", "-S", "-o", "-"]);
    let text = output(&mut back, folder)?;
    Ok(Compiled {
        ptx: ptx::for_cuda(&String::from_utf8_lossy(&text), &kernels),
        ..Compiled::default()
    })
}

/// What a run of clang prints. Its log does not show the scratch `folder`.
fn output(command: &mut Command, folder: &Path) -> Result<Vec<u8>> {
    let ran = command.output().map_err(cannot_run)?;
    if ran.status.success() {
        return Ok(ran.stdout);
    }
    let scratch = format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR);
    let log = String::from_utf8_lossy(&ran.stderr).replace(&scratch, "");
    // A crash's own stack says nothing of the source.
    let log = match log.split_once("PLEASE submit a bug report") {
        Some((cause, _)) => {
            format!("{cause}clang has crashed. That is its fault, and not the source's.")
        }
        None => log,
    };
    Err(Error::new(ErrorKind::Compile, log))
}

fn cannot_run(cause: io::Error) -> Error {
    let message = format!("cannot run `{CLANG}`: {cause}");
    Error::new(ErrorKind::NoCompiler, message)
}
