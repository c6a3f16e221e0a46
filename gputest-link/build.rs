//! Builds an archive in the place of each of NVIDIA's libraries. See `src/lib.rs`.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use gputest_device::NvidiaLibrary;

fn main() {
    println!("cargo::rerun-if-changed=forward.rs");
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
        let NvidiaLibrary {
            name,
            not_initialised,
            ..
        } = library;
        let functions: Vec<_> = library.functions().collect();
        let source = folder.join(format!("gputest_forward_{name}.rs"));
        let invocation = format!(
            "forward!({name:?}, {not_initialised}, {});\n",
            functions.join(" ")
        );
        fs::write(&source, shared.clone() + &invocation).expect("the folder is writable");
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
    println!("cargo::rustc-link-search=native={}", folder.display());
}
