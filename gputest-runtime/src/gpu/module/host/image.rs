//! A shared object as the compiler made it, and the source lines of its host code.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use gputest_driver::{Holder, HostLine};

use crate::base::env;
use crate::compile::{self, Compiled};

pub(super) struct Image {
    pub ptx: Arc<str>,
    pub binary: Vec<u8>,
    /// Its module, as the simulated driver knows that.
    pub holder: Holder,
    /// The address of its first byte, once it is loaded.
    pub base: OnceLock<usize>,
}

impl Image {
    pub fn new(built: Compiled, holder: Holder) -> Arc<Self> {
        Arc::new(Self {
            ptx: built.ptx.into(),
            binary: built.binary,
            holder,
            base: OnceLock::new(),
        })
    }

    /// The user's lines among the return addresses of a stack, innermost first.
    ///
    /// Rust's backtraces know only the libraries that were loaded when the first of them was printed. So this asks
    /// `addr2line`, which comes with g++'s linker.
    pub fn lines_at(&self, return_addresses: &[usize]) -> Option<Vec<HostLine>> {
        // A return address is that of the instruction after the call.
        let first = self.base.get()? + 1;
        let offsets = return_addresses
            .iter()
            .filter_map(|address| address.checked_sub(first));
        let offsets: Vec<_> = offsets
            .filter(|offset| *offset < self.binary.len())
            .map(|offset| format!("{offset:x}"))
            .collect();
        offsets.first()?;
        let mut file = tempfile::NamedTempFile::new().ok()?;
        file.write_all(&self.binary).ok()?;
        let mut command = Command::new("addr2line");
        command
            .args(["--functions", "--inlines", "-e"])
            .arg(file.path())
            .args(offsets);
        let printed = String::from_utf8(command.output().ok()?.stdout).ok()?;
        let printed: Vec<_> = printed.lines().collect();
        Some(
            printed
                .chunks_exact(2)
                .filter_map(|frame| self.users_line(frame[0], frame[1]))
                .collect(),
        )
    }

    /// `place` is `file:line`, and perhaps a remark in brackets.
    fn users_line(&self, function: &str, place: &str) -> Option<HostLine> {
        let (file, rest) = place.rsplit_once(':')?;
        let line = rest.split(' ').next()?.parse().ok()?;
        // nvcc gives a kernel's stub the kernel's own name and lines.
        let is_stub = function.contains("__device_stub_")
            || self.ptx.contains(&format!(".entry {function}("));
        if is_stub || file.contains("/include/c++/") {
            return None;
        }
        let file = Path::new(file);
        compile::users_source_text(file)?;
        let shown = file.strip_prefix(env::package_root()).unwrap_or(file);
        Some(HostLine {
            function: function.to_owned(),
            place: Some((shown.display().to_string(), line)),
        })
    }
}
