//! Builds a `.cu` file into a shared object that links CUDA's runtime, and opens that.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;

const FLAGS: [&str; 8] = [
    "-shared",
    "-Xcompiler=-fPIC",
    "-g",
    "-lineinfo",
    "-cudart=none",
    "-Wno-deprecated-declarations",
    "-gencode=arch=compute_80,code=compute_80",
    "-gencode=arch=compute_90,code=compute_90",
];

/// NVIDIA's runtime, from the toolkit whose nvcc this is.
pub fn runtime_beside(nvcc: &Path) -> PathBuf {
    let folders = ["../lib", "../lib64"].map(|folder| nvcc.with_file_name(folder));
    let mut files = folders
        .iter()
        .flat_map(|folder| ["libcudart.so.13", "libcudart.so.12"].map(|file| folder.join(file)));
    files.find(|file| file.exists()).unwrap()
}

/// It is built once for all the processes that ask, and stays open.
pub fn open(source: &str, flags: &[&str]) -> &'static Library {
    let nvcc = gputest_runtime::tool_support::nvcc().unwrap();
    let runtime = runtime_beside(nvcc);
    let mut hasher = DefaultHasher::new();
    (fs::read(source).unwrap(), FLAGS, flags, &runtime).hash(&mut hasher);
    let name = format!("runtime-{:x}.so", hasher.finish());
    let path = std::env::current_exe().unwrap().with_file_name(name);
    let lock = fs::File::create(path.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !path.exists() {
        let partial = path.with_extension("partial");
        let folder = runtime.parent().unwrap().display();
        let mut command = Command::new(nvcc);
        command.args(FLAGS).args(flags).arg(source);
        command.arg(format!("-L{folder}"));
        command.arg(format!("-l:{}", runtime.file_name().unwrap().display()));
        command.arg(format!("-Xlinker=-rpath={folder}"));
        assert!(command.arg("-o").arg(&partial).status().unwrap().success());
        fs::rename(partial, &path).unwrap();
    }
    // SAFETY: its constructors only register its kernels.
    Box::leak(Box::new(unsafe { Library::new(&path) }.unwrap()))
}
