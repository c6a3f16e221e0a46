//! The kernels of a library that a build script made, which is linked into the test program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gputest_sim::Arch;

use super::device_link;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::compile;

/// Every module of PTX in the ELF file that holds `address`. The driver picks an object's own by the
/// names of its kernels. `arch` is the card for which to suggest a flag, if there is none.
pub(super) fn ptx_in_file_at(address: usize, arch: Arch) -> Result<Vec<Arc<str>>> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Vec<Arc<str>>>> = Mutex::new(BTreeMap::new());
    let file = file_at(address)?;
    let mut known = lock(&KNOWN);
    if !known.contains_key(&file) {
        known.insert(file.clone(), modules_in(&file)?);
    }
    if known[&file].is_empty() {
        let sm = arch.sm();
        let message = format!(
            "`{}` holds machine code and no PTX, and the simulator runs only PTX.\n\
             Give nvcc the flag -gencode=arch=compute_{sm},code=compute_{sm}. For a dependency, run `cargo clean -p` on it and set\n    \
             NVCC_APPEND_FLAGS=\"-lineinfo -gencode=arch=compute_{sm},code=compute_{sm}\"",
            file.display()
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(known[&file].clone())
}

/// Relocatable code is registered as one object, so each target's is joined into one module.
fn modules_in(file: &Path) -> Result<Vec<Arc<str>>> {
    let pieces = compile::embedded_ptx(file)?;
    let mut modules = Vec::new();
    let mut relocatable: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for piece in &pieces {
        if piece.is_relocatable {
            relocatable
                .entry(&piece.target)
                .or_default()
                .push(&piece.text);
        } else {
            modules.push(piece.text.as_str().into());
        }
    }
    for units in relocatable.values() {
        modules.push(device_link::link(units)?.into());
    }
    Ok(modules)
}

fn file_at(address: usize) -> Result<PathBuf> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let file = maps
        .split(|&byte| byte == b'\n')
        .find_map(|mapping| file_of_mapping(mapping, address));
    file.ok_or_else(|| {
        let message = format!("the kernels that are registered at {address:#x} lie in no file");
        Error::new(ErrorKind::File, message)
    })
}

/// Reads a line such as `55d0-55e0 r--p 00000000 fe:00 1234 /a/program`, if it covers `address`.
fn file_of_mapping(mapping: &[u8], address: usize) -> Option<PathBuf> {
    let (fields, path) = mapping.split_at(mapping.iter().position(|&byte| byte == b'/')?);
    let (start, end) = str::from_utf8(fields)
        .ok()?
        .split(' ')
        .next()?
        .split_once('-')?;
    let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).ok());
    // SAFETY: only Linux has this list, and there any bytes are a path.
    let path = || unsafe { OsString::from_encoded_bytes_unchecked(path.to_vec()) }.into();
    (start?..end?).contains(&address).then(path)
}
