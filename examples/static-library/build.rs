//! Compiles the kernels and their launchers into a static library. Nothing here is for gputest's sake:
//! nvcc embeds PTX by default, and `cc` asks for source lines in a build with debug information.

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    cc::Build::new()
        .cuda(true)
        .file("kernels/scale.cu")
        .compile("kernels");
}
