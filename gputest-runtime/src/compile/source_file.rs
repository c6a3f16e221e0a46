//! The text of one source file or inline source.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use gputest_loops::bytes::hash_64;
use gputest_loops::source_text::mend_line_ends;

use super::source::Language;
use super::toolkit::is_toolkit_header;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::data::files::LFS_POINTER;

/// The largest file that is read, in MiB.
const MAX_MIB: u64 = 64;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// The text of each inline source, by the path that it was compiled under, for reports to quote.
static INLINE: LazyLock<Mutex<HashMap<PathBuf, Arc<[u8]>>>> = LazyLock::new(Mutex::default);

/// Gives an inline source a path under `root` that no file has, and keeps its text for
/// [`source_text`].
pub(super) fn name_inline(root: &Path, text: &[u8], language: Language) -> PathBuf {
    let name = format!(
        "inline-{:08x}.{}",
        hash_64(text, 0) >> 32,
        language.extension()
    );
    let path = root.join(name);
    lock(&INLINE).insert(path.clone(), text.into());
    path
}

/// Keeps the text that host code has compiled under a name. If the name has had another text, a line
/// could be from either, and neither is kept.
pub(super) fn remember(path: PathBuf, text: &[u8]) {
    let mut texts = lock(&INLINE);
    let known = texts.entry(path).or_insert_with(|| text.into());
    if **known != *text {
        *known = Arc::default();
    }
}

/// The text that was compiled under `path`.
pub(crate) fn source_text(path: &Path) -> Option<Arc<[u8]>> {
    let inline = lock(&INLINE).get(path).cloned();
    inline.or_else(|| read(path).ok().map(Arc::from))
}

/// The same, unless it is a header of NVIDIA's. NVRTC's built-in headers and gputest's shims have bare
/// names that are no files, and so no text.
pub(crate) fn users_source_text(path: &Path) -> Option<Arc<[u8]>> {
    (!is_toolkit_header(path)).then(|| source_text(path))?
}

/// A source file's bytes, as [`clean`] leaves them.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let limit = MAX_MIB << 20;
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut text))
        .map_err(|cause| unreadable(path, &cause))?;
    let problem = if text.len() as u64 > limit {
        format!("is larger than the limit of {MAX_MIB} MiB")
    } else if text.strip_suffix(&[0]).unwrap_or(&text).contains(&0) {
        "holds NUL bytes, so it is binary or UTF-16; save it as UTF-8".to_owned()
    } else if text.starts_with(LFS_POINTER) {
        "is a Git LFS pointer and not the file itself; run `git lfs pull`".to_owned()
    } else {
        return Ok(clean(&text));
    };
    Err(Error::new(
        ErrorKind::File,
        format!("`{}` {problem}", path.display()),
    ))
}

/// Drops a byte-order mark, and the NUL that ends PTX which was saved from a C string. It also
/// mends bare carriage returns, which NVRTC does not take for line ends.
pub(crate) fn clean(text: &[u8]) -> Vec<u8> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    let mut text = text.strip_suffix(&[0]).unwrap_or(text).to_vec();
    mend_line_ends(&mut text);
    text
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::new(
        ErrorKind::File,
        format!("cannot read `{}`: {cause}", path.display()),
    )
}

/// A path as it can stand between the quotes of an `#include`, which has no escapes.
pub(super) fn spell(path: &Path) -> Result<String> {
    path.to_str()
        .filter(|path| !path.contains(['"', '\n', '\r']))
        .map(String::from)
        .ok_or_else(|| {
            let message = format!(
                "the path {path:?} must be UTF-8 with no quote or line break for a \
                 compiler to take it"
            );
            Error::new(ErrorKind::File, message)
        })
}
