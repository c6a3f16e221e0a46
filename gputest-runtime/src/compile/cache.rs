//! Compiler output, kept on disk and shared by threads and processes.
//!
//! An entry is one file: a line with a checksum, a line of symbols, a line that lists the files
//! which the compiler says it read, a line with the length of the PTX, the PTX, and any binary. The
//! checksum covers the contents of those files too. An entry that is stale, partial or damaged fails its
//! checksum and is made again, so a writer may be killed at any moment. The lock on it only spares
//! others the same work.
//!
//! The assembler's verdicts are kept in the same way, with the kernels that it took in the place of the
//! symbols, and its errors in that of the PTX.

use std::fs::{self, File};
use std::hash::Hash;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gputest_loops::bytes::Hasher128;

use super::job::Compiled;
use crate::base::error::Result;

/// Whether the output of a compile may be stored.
pub(super) enum Retention {
    Keep,
    Discard,
}

/// The entry for `key`, made by `compile` if there is none.
/// A cache that cannot be read or written costs time and nothing else.
pub(super) fn get_or_compile(
    folder: &Path,
    key: u128,
    compile: impl FnOnce() -> Result<(Compiled, Retention)>,
) -> Result<Compiled> {
    let path = folder.join(format!("{key:032x}"));
    if let Some(output) = File::open(&path).ok().and_then(|file| load(&file, key)) {
        return Ok(output);
    }
    let entry = fs::create_dir_all(folder)
        .and_then(|()| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)
        })
        .and_then(|file| file.lock().map(|()| file))
        .ok();
    if let Some(output) = entry.as_ref().and_then(|file| load(file, key)) {
        return Ok(output);
    }
    let start = SystemTime::now();
    let compiled = compile();
    match (&compiled, entry) {
        (Ok((output, Retention::Keep)), Some(file)) => drop(store(&file, key, output, start)),
        (_, Some(_)) => drop(fs::remove_file(path)),
        (_, None) => {}
    }
    Ok(compiled?.0)
}

/// The key is mixed in, so that an entry under another's name is damaged too.
fn checksum(key: u128, body: &[u8], files_read: &[PathBuf]) -> String {
    let mut hasher = Hasher128::default();
    (key, body).hash(&mut hasher);
    for file in files_read {
        fs::read(file).ok().hash(&mut hasher);
    }
    format!("{:032x}", hasher.finish_128())
}

fn split_line(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

fn load(mut file: &File, key: u128) -> Option<Compiled> {
    let mut entry = Vec::new();
    file.read_to_end(&mut entry).ok()?;
    let (sum, body) = split_line(&entry)?;
    let (symbols, rest) = split_line(body)?;
    let (paths, rest) = split_line(rest)?;
    let (len, rest) = split_line(rest)?;
    let (ptx, binary) = rest.split_at_checked(len.parse().ok()?)?;
    let ptx = str::from_utf8(ptx).ok()?;
    let files_read: Vec<_> = paths.split_terminator('\0').map(PathBuf::from).collect();
    (sum == checksum(key, body, &files_read)).then(|| Compiled {
        ptx: ptx.to_owned(),
        lowered: symbols.split_terminator(' ').map(str::to_owned).collect(),
        binary: binary.to_vec(),
        files_read,
    })
}

/// Stores the output of a compile that began at `start`, unless a file has changed since then.
fn store(mut file: &File, key: u128, output: &Compiled, start: SystemTime) -> std::io::Result<()> {
    let symbols: String = output
        .lowered
        .iter()
        .map(|symbol| format!("{symbol} "))
        .collect();
    let paths = output.files_read.iter();
    let paths: String = paths.map(|path| format!("{}\0", path.display())).collect();
    let text = format!("{symbols}\n{paths}\n{}\n{}", output.ptx.len(), output.ptx);
    let body = [text.as_bytes(), &output.binary].concat();
    let sum = checksum(key, &body, &output.files_read);
    let meanwhile = start..SystemTime::now();
    let has_changed = |path: &PathBuf| {
        let modified = path.metadata().and_then(|about| about.modified());
        modified.is_ok_and(|time| meanwhile.contains(&time))
    };
    file.set_len(0)?;
    if output.files_read.iter().any(has_changed) {
        return Ok(());
    }
    file.rewind()?;
    file.write_all(&[sum.as_bytes(), b"\n", &body].concat())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn get(folder: &Path, key: u128, compiles: &AtomicUsize) -> String {
        let compile = || {
            compiles.fetch_add(1, Relaxed);
            Ok((
                Compiled {
                    ptx: format!("ptx {key}"),
                    ..Compiled::default()
                },
                Retention::Keep,
            ))
        };
        get_or_compile(folder, key, compile).unwrap().ptx
    }

    #[test]
    fn an_entry_gives_back_its_symbols_its_ptx_and_its_binary() {
        let folder = tempfile::tempdir().unwrap();
        for (key, symbols) in [&[][..], &[""], &["_Z1kv", "", "plain"]]
            .into_iter()
            .enumerate()
        {
            let made = Compiled {
                ptx: "line 1\n\nline é\n".to_owned(),
                lowered: symbols.iter().map(ToString::to_string).collect(),
                binary: vec![0xff, b'\n', 0],
                files_read: vec![folder.path().join("absent é.h")],
            };
            let key = key as u128;
            let made = get_or_compile(folder.path(), key, || Ok((made, Retention::Keep))).unwrap();
            let kept = get_or_compile(folder.path(), key, || unreachable!()).unwrap();
            assert_eq!((kept.ptx, kept.lowered), (made.ptx, made.lowered));
            assert_eq!(kept.binary, made.binary);
        }
    }

    #[test]
    fn an_entry_is_stale_once_a_file_that_was_read_changes() {
        let folder = tempfile::tempdir().unwrap();
        let header = folder.path().join("a.h");
        let get = || {
            let compile = || {
                let output = Compiled {
                    ptx: fs::read_to_string(&header).unwrap(),
                    files_read: vec![header.clone()],
                    ..Compiled::default()
                };
                Ok((output, Retention::Keep))
            };
            get_or_compile(folder.path(), 7, compile).unwrap().ptx
        };
        for text in ["1", "2"] {
            fs::write(&header, text).unwrap();
            assert_eq!([get(), get()], [text; 2]);
        }
    }

    #[test]
    fn threads_share_one_compile() {
        let folder = tempfile::tempdir().unwrap();
        let compiles = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(get(folder.path(), 7, &compiles), "ptx 7"));
            }
        });
        assert_eq!(compiles.into_inner(), 1);
    }

    #[test]
    fn an_entry_cut_or_changed_at_any_byte_is_rebuilt() {
        let folder = tempfile::tempdir().unwrap();
        let compiles = AtomicUsize::new(0);
        get(folder.path(), 7, &compiles);
        let path = folder.path().join(format!("{:032x}", 7));
        let sound = fs::read(&path).unwrap();
        for at in 0..sound.len() {
            let mut changed = sound.clone();
            changed[at] ^= 1;
            for damaged in [&sound[..at], &changed] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(get(folder.path(), 7, &compiles), "ptx 7");
                assert_eq!(fs::read(&path).unwrap(), sound);
            }
        }
        assert_eq!(compiles.into_inner(), 1 + 2 * sound.len());
    }

    #[test]
    fn a_cache_that_cannot_be_written_still_answers() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let compiles = AtomicUsize::new(0);
        assert_eq!(
            [
                get(file.path(), 7, &compiles),
                get(file.path(), 7, &compiles)
            ],
            ["ptx 7"; 2]
        );
        assert_eq!(compiles.into_inner(), 2);
    }
}
