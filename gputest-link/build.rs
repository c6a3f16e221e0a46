//! Builds an archive in the place of each of NVIDIA's libraries. See `src/lib.rs`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputest_device::NvidiaLibrary;

/// The versions in the names of NVIDIA's files, newest first.
const VERSIONS: [u32; 5] = [13, 12, 11, 10, 1];
/// The endings of the functions that return the text of a status. The driver's write it through a pointer.
const TEXT_FUNCTIONS: [&str; 4] = ["ErrorString", "ErrorName", "StatusString", "StatusName"];

fn main() {
    println!("cargo::rerun-if-changed=forward.rs");
    println!("cargo::rerun-if-env-changed=NVCC");
    let target = env::var("TARGET").expect("Cargo names the target");
    if !target.starts_with("x86_64-unknown-linux") {
        println!(
            "cargo::warning=gputest's feature `linked-cuda` does nothing on {target}: it needs Linux on x86-64"
        );
        return;
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo names the folder"));
    let shared = fs::read_to_string("forward.rs").expect("the package holds `forward.rs`");
    for library in NvidiaLibrary::ALL {
        let name = library.name;
        let source = folder.join(format!("gputest_forward_{name}.rs"));
        fs::write(&source, shared.clone() + &invocation(library)).expect("the folder is writable");
        // An rlib is an archive of objects, which any linker reads.
        let status = Command::new(env::var_os("RUSTC").expect("Cargo names the compiler"))
            .args(["--edition=2024", "--crate-type=rlib", "--target", &target])
            .args([
                "-Copt-level=1",
                "-Cpanic=abort",
                "-Cembed-bitcode=no",
                "-Ccodegen-units=1",
                "-o",
            ])
            .arg(folder.join(format!("lib{name}.a")))
            .arg(source)
            .status();
        assert!(
            status.is_ok_and(|status| status.success()),
            "`forward.rs` does not compile"
        );
    }
    fs::copy(
        folder.join("libcudart.a"),
        folder.join("libcudart_static.a"),
    )
    .expect("the folder is writable");
    println!("cargo::rustc-link-search=native={}", folder.display());
}

/// The call of `forward!` for a library.
fn invocation(library: NvidiaLibrary) -> String {
    let NvidiaLibrary {
        name,
        not_initialised,
        ..
    } = library;
    let is_driver = name == NvidiaLibrary::CUDA.name;
    let plain = format!("lib{name}.so");
    let mut stand_ins = vec![plain.clone()];
    let mut files = VERSIONS
        .map(|version| format!("{plain}.{version}"))
        .to_vec();
    if name == NvidiaLibrary::CUDART.name
        && let Some((path, file)) = runtime_of_nvcc()
    {
        // The runtime's structures differ between versions, so no other will do.
        stand_ins.insert(0, file.clone());
        files = vec![path, file];
    } else if !is_driver {
        // NVIDIA's driver must be opened by its version, since the plain name may be a toolkit's stub.
        files.insert(0, plain);
    }
    let entry = |function: &str| {
        let gives_text = !is_driver && TEXT_FUNCTIONS.iter().any(|end| function.ends_with(end));
        let registers_kernels = ["__cudaRegister", "__cudaUnregister"]
            .iter()
            .any(|start| function.starts_with(start));
        format!("{function} {gives_text} {registers_kernels}\n")
    };
    let functions: String = library.functions().map(entry).collect();
    format!("forward!({name:?}, {not_initialised}, {stand_ins:?}, {files:?}, {functions});\n")
}

/// The path and the name of the CUDA runtime that belongs to the nvcc which build scripts run. A
/// program that asked for the static runtime cannot count on the loader to find the shared one.
fn runtime_of_nvcc() -> Option<(String, String)> {
    let program = env::var_os("NVCC").unwrap_or("nvcc".into());
    let mut programs: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    programs.iter_mut().for_each(|folder| folder.push(&program));
    let nvcc = programs.iter().find_map(|path| path.canonicalize().ok())?;
    let home = nvcc.parent().and_then(Path::parent)?;
    VERSIONS.iter().find_map(|version| {
        let file = format!("libcudart.so.{version}");
        let paths = ["lib64", "lib"].map(|folder| home.join(folder).join(&file));
        let path = paths.iter().find(|path| path.is_file())?;
        Some((path.to_str()?.to_owned(), file))
    })
}
