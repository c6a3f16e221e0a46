//! What a compiler's options mean to gputest: where headers come from, and which defaults apply.

use std::path::{Path, PathBuf};

use gputest_sim::Arch;

use super::source::Compiler;
use super::source_file;
use crate::base::env;

const INCLUDE_PATH: [&str; 2] = ["-I", "--include-path"];
const PRE_INCLUDE: [&str; 2] = ["-include", "--pre-include"];
const ARCHITECTURE: [&str; 2] = ["-arch", "--gpu-architecture"];
const GENERATE_CODE: [&str; 2] = ["-gencode", "--generate-code"];
/// These hand their value to another program, so it is no option of the compiler's.
const FORWARDING: [&str; 3] = ["-Xcompiler", "--compiler-options", "-Xptxas"];
/// The host compiler's options that may stand joined to a path.
const PATH_PREFIXES: [&str; 7] = [
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
    "@",
];

/// The user's options, with those that gputest acts on taken out.
#[derive(Default)]
pub(super) struct Options {
    pub include_dirs: Vec<PathBuf>,
    pub pre_includes: Vec<String>,
    /// The architectures of the `-gencode` options, of which PTX can have only one.
    generated: Vec<Arch>,
    pub rest: Vec<String>,
}

impl Options {
    /// A value may follow its option after `=`, after a space, or as the next option.
    pub fn parse(options: &[String], root: &Path) -> Self {
        let mut parsed = Self::default();
        let mut options = options.iter().map(|option| option.trim());
        while let Some(option) = options.next() {
            let mut value_of = |spellings: [&str; 2]| {
                spellings
                    .iter()
                    .find_map(|&spelling| match option.strip_prefix(spelling)? {
                        "" => options.next(),
                        joined => {
                            let value = joined.strip_prefix(['=', ' ']).map(str::trim_start);
                            value.or((spelling == "-I").then_some(joined))
                        }
                    })
            };
            if let Some(folders) = value_of(INCLUDE_PATH) {
                let folders = list_of_paths(folders, root).map(|folder| root.join(folder));
                parsed.include_dirs.extend(folders);
            } else if let Some(files) = value_of(PRE_INCLUDE) {
                let files = list_of_paths(files, root).map(str::to_owned);
                parsed.pre_includes.extend(files);
            } else if let Some(code) = value_of(GENERATE_CODE) {
                match virtual_arch(code) {
                    Some(arch) => parsed.generated.push(arch),
                    None => parsed.rest.push(format!("-gencode={code}")),
                }
            } else if let Some(arch) = value_of(ARCHITECTURE) {
                // These ask for whatever runs on the device, which is the default.
                if !["native", "all", "all-major"].contains(&arch) {
                    parsed.rest.push(format!("-arch={arch}"));
                }
            } else {
                parsed.rest.push(option.to_owned());
                if FORWARDING.contains(&option) {
                    parsed.rest.extend(options.next().map(str::to_owned));
                }
            }
        }
        parsed
    }

    /// Of the `-gencode` options, the architecture that the driver would pick for `device`.
    pub fn generated_for(&self, device: Arch) -> Option<Arch> {
        let runnable = self.generated.iter().filter(|arch| arch.runs_on(device));
        let newest = runnable.max_by_key(|arch| (arch.sm(), **arch == device));
        newest.or(self.generated.first()).copied()
    }
}

/// nvcc takes several paths between commas.
fn list_of_paths<'a>(list: &'a str, root: &Path) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_one = root.join(list).exists();
    list.split(move |letter| letter == ',' && !is_one)
}

/// The 80 of `arch=compute_80,code=sm_80`.
fn virtual_arch(code: &str) -> Option<Arch> {
    let version = code.split_once("arch=compute_")?.1.split(',').next()?;
    Arch::from_version(version)
}

/// All that may act as an option: the options themselves and, for nvcc, its variables and the files
/// that any of those name.
#[derive(Default)]
pub(super) struct Mentions {
    pub words: Vec<String>,
    pub folders: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
}

impl Mentions {
    /// nvcc passes options on to other programs, so any word that is a path may be one that is
    /// read.
    pub fn collect(options: &[String], compiler: Compiler, root: &Path) -> Self {
        let mut mentions = Self::default();
        if compiler == Compiler::Nvrtc {
            mentions.words = options.to_vec();
            return mentions;
        }
        for option in options {
            mentions.add(option, root);
        }
        for (name, value) in env::nvcc_variables() {
            mentions.words.push(name.to_owned());
            mentions.add(&value.to_string_lossy(), root);
            let folders = std::env::split_paths(&value).map(|folder| root.join(folder));
            mentions
                .folders
                .extend(folders.filter(|folder| folder.is_dir()));
        }
        mentions
    }

    fn add(&mut self, text: &str, root: &Path) {
        let words = shlex::split(text).unwrap_or_default();
        for word in words.iter().map(String::as_str).chain([text]) {
            let follows_options_file = self
                .words
                .last()
                .is_some_and(|last| names_options_file(last));
            self.words.push(word.to_owned());
            for piece in word.split([',', '=', ' ']).chain([word]) {
                let unprefixed = PATH_PREFIXES
                    .iter()
                    .filter_map(|prefix| piece.strip_prefix(prefix));
                for path in unprefixed.chain([piece]).filter(|path| !path.is_empty()) {
                    let holds_options = follows_options_file || names_options_file(word);
                    self.add_path(root.join(path), holds_options, root);
                }
            }
        }
    }

    fn add_path(&mut self, path: PathBuf, holds_options: bool, root: &Path) {
        if path.is_dir() && !self.folders.contains(&path) {
            self.folders.push(path);
        } else if path.is_file() && !self.files.contains(&path) {
            self.files.push(path.clone());
            if holds_options && let Ok(text) = source_file::read(&path) {
                self.add(&String::from_utf8_lossy(&text), root);
            }
        }
    }

    /// Whether an option with one of these spellings is given.
    pub fn has_option(&self, spellings: &[&str]) -> bool {
        let is_spelt = |word: &String| spellings.iter().any(|start| word.starts_with(start));
        self.words.iter().any(is_spelt)
    }

    pub fn has_architecture(&self) -> bool {
        self.has_option(&ARCHITECTURE) || self.has_option(&GENERATE_CODE)
    }
}

fn names_options_file(word: &str) -> bool {
    word.contains('@')
        || ["-optf", "--options-file"]
            .iter()
            .any(|option| word.starts_with(option))
}

/// The architecture to compile for on `device`, of those that a compiler knows. PTX runs on every
/// later card, but an older architecture cannot stand for one with a suffix.
pub(super) fn nearest_supported(device: Arch, supported: &[u32]) -> Option<Arch> {
    /// CUDA 13 renamed this one to sm_110, so it is not older than sm_103.
    const RENAMED: u32 = 101;
    if supported.contains(&device.sm()) {
        return Some(device);
    } else if device != device.card() {
        return None;
    }
    let older = supported
        .iter()
        .filter(|&&sm| sm < device.sm() && sm != RENAMED);
    older.max().copied().map(Arch::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_that_the_compiler_does_not_know_gets_the_newest_older_architecture() {
        let of_cuda_12_8 = [70, 75, 80, 86, 89, 90, 100, 101, 120];
        let chosen = |sm| nearest_supported(Arch::new(sm), &of_cuda_12_8).map(Arch::sm);
        assert_eq!(
            [86, 101, 103, 121, 61].map(chosen),
            [Some(86), Some(101), Some(100), Some(120), None]
        );
    }
}
