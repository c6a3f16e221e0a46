//! The PTX that nvcc has put into a program or a shared library.
//!
//! Only NVIDIA's tools may read a fatbin, so cuobjdump prints it. What that prints is kept on disk, in
//! one entry for each path, which is made again once the file has changed.

use std::hash::Hash;
use std::path::Path;
use std::process::Command;

use gputest_loops::bytes::Hasher128;

use super::cache::{self, Retention};
use super::job::Compiled;
use super::toolkit;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::{env, progress};

/// The PTX of one source file, for one target.
pub(crate) struct EmbeddedPtx {
    pub text: String,
    /// As cuobjdump names it, such as `sm_90a`.
    pub target: String,
    /// Whether it was compiled with `-rdc=true`, and so may use the symbols of other files.
    pub is_relocatable: bool,
}

/// Every piece of PTX in an ELF file, in the order in which its objects were linked.
pub(crate) fn embedded_ptx(file: &Path) -> Result<Vec<EmbeddedPtx>> {
    let cuobjdump = toolkit::cuobjdump()?;
    let mut hasher = Hasher128::default();
    (file, toolkit::stamp(&cuobjdump)).hash(&mut hasher);
    let folder = env::output_dir().join("embedded");
    let dump = cache::get_or_compile(&folder, hasher.finish_128(), || {
        let entry = Compiled {
            ptx: dump(&cuobjdump, file)?,
            files_read: vec![file.to_owned()],
            ..Compiled::default()
        };
        Ok((entry, Retention::Keep))
    })?;
    Ok(dump.ptx.split("\nFatbin ").filter_map(piece).collect())
}

fn dump(cuobjdump: &Path, file: &Path) -> Result<String> {
    let _progress = progress::show(|| format!("reading the PTX of {}", file.display()));
    let failed = |cause: &str| {
        let message = format!(
            "`{}` cannot read the PTX of `{}`: {}",
            cuobjdump.display(),
            file.display(),
            cause.trim()
        );
        Error::new(ErrorKind::Compile, message)
    };
    // Without `--all-fatbin`, it leaves out relocatable code.
    let ran = Command::new(cuobjdump)
        .args(["--all-fatbin", "--dump-ptx"])
        .arg(file)
        .output()
        .map_err(|cause| failed(&cause.to_string()))?;
    if !ran.status.success() {
        return Err(failed(&String::from_utf8_lossy(&ran.stderr)));
    }
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}

/// Reads one part of a dump, which has a title, lines of `name = value`, and then any PTX.
fn piece(part: &str) -> Option<EmbeddedPtx> {
    let part = part.strip_prefix("ptx code:")?;
    let (header, text) = part.split_at(part.find("\n.version ")? + 1);
    let value = |name| header.lines().find_map(|line| line.strip_prefix(name));
    Some(EmbeddedPtx {
        text: text.to_owned(),
        target: value("arch = ")?.to_owned(),
        is_relocatable: value("ptxasOptions = ")
            .is_some_and(|options| options.contains("--compile-only")),
    })
}
