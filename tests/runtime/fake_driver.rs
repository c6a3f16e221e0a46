//! A library that passes for NVIDIA's driver.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds a driver whose `cuInit` gives `status`, and which then sees one GPU.
pub fn build_driver(folder: &Path, name: &str, status: i32) -> PathBuf {
    let source = folder.join("driver.cpp");
    let code = format!(
        "extern \"C\" int cuInit(unsigned) {{ return {status}; }}
        extern \"C\" int cuDeviceGetCount(int* count) {{ *count = 1; return {status}; }}"
    );
    fs::write(&source, code).unwrap();
    let mut compiler = Command::new("g++");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(folder.join(name))
        .arg(source);
    assert!(compiler.status().unwrap().success());
    folder.join(name)
}
