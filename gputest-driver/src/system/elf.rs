//! The least shared object that the loader accepts: a name and absolute symbols, with no code.
//!
//! The file is one segment, which holds in turn the header, the program headers, the dynamic
//! section, the symbols, their hash table, their versions and their names. As in NVIDIA's libraries, the one
//! version is called what the library is, and an object that was linked against those asks for it.
//! The layout is that of the System V ABI for
//! 64-bit little-endian machines.

const MACHINE: u16 = if cfg!(target_arch = "aarch64") {
    libc::EM_AARCH64
} else {
    libc::EM_X86_64
};
const HEADER_BYTES: usize = size_of::<libc::Elf64_Ehdr>();
const SEGMENT_BYTES: usize = size_of::<libc::Elf64_Phdr>();
const SYMBOL_BYTES: usize = size_of::<libc::Elf64_Sym>();
const SEGMENTS: usize = 3;
const DYNAMIC_START: usize = HEADER_BYTES + SEGMENTS * SEGMENT_BYTES;
const DYNAMIC_BYTES: usize = 10 * 16;
const SYMBOLS_START: usize = DYNAMIC_START + DYNAMIC_BYTES;
/// It is a multiple of every size of page.
const SEGMENT_ALIGN: usize = 1 << 16;

const DT_NULL: usize = 0;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_STRSZ: usize = 10;
const DT_SYMENT: usize = 11;
const DT_SONAME: usize = 14;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_VERDEF: usize = 0x6fff_fffc;
const DT_VERDEFNUM: usize = 0x6fff_fffd;
/// The indices below this are those of local symbols and of those with no version.
const VERSION_INDEX: usize = 2;
const GLOBAL_FUNCTION: usize = 0x12;
const SHN_ABS: usize = 0xfff1;

/// Appends fields, each as its size in bytes and its value.
fn push(file: &mut Vec<u8>, fields: &[(usize, usize)]) {
    for &(size, value) in fields {
        file.extend_from_slice(&value.to_le_bytes()[..size]);
    }
}

/// The System V ABI's hash of a name.
fn hash_of(name: &str) -> usize {
    name.bytes().fold(0, |hash, byte| {
        let hash = (hash << 4) + usize::from(byte);
        (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
    })
}

pub(super) fn shared_object(name: &str, symbols: &[(&str, usize)]) -> Vec<u8> {
    let mut names = format!("\0{name}\0");
    // Symbol 0 is the null one.
    let mut table = vec![0; SYMBOL_BYTES];
    for &(symbol, address) in symbols {
        let fields = [
            (4, names.len()),
            (2, GLOBAL_FUNCTION),
            (2, SHN_ABS),
            (8, address),
            (8, 0),
        ];
        push(&mut table, &fields);
        names += symbol;
        names.push('\0');
    }
    // There is one bucket, whose chain runs from the last symbol down to the null one.
    let mut hash = Vec::new();
    push(
        &mut hash,
        &[(4, 1), (4, symbols.len() + 1), (4, symbols.len()), (4, 0)],
    );
    for previous in 0..symbols.len() {
        push(&mut hash, &[(4, previous)]);
    }
    let hash_start = SYMBOLS_START + table.len();
    // An `Elf64_Verdef` of 20 bytes and its one `Elf64_Verdaux`, and then each symbol's version.
    let mut versions = Vec::new();
    push(
        &mut versions,
        &[
            (2, 1),
            (2, 0),
            (2, VERSION_INDEX),
            (2, 1),
            (4, hash_of(name)),
        ],
    );
    push(&mut versions, &[(4, 20), (4, 0), (4, 1), (4, 0)]);
    let definition_start = hash_start + hash.len();
    let indices_start = definition_start + versions.len();
    push(&mut versions, &[(2, 0)]);
    push(&mut versions, &vec![(2, VERSION_INDEX); symbols.len()]);
    let names_start = definition_start + versions.len();

    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    push(
        &mut file,
        &[(2, libc::ET_DYN.into()), (2, MACHINE.into()), (4, 1)],
    );
    // There is no entry point, and there are no sections.
    push(&mut file, &[(8, 0), (8, HEADER_BYTES), (8, 0), (4, 0)]);
    push(
        &mut file,
        &[(2, HEADER_BYTES), (2, SEGMENT_BYTES), (2, SEGMENTS), (6, 0)],
    );
    // Without the last segment, the loader would make every stack executable.
    for (kind, start, len) in [
        (libc::PT_LOAD, 0, names_start + names.len()),
        (libc::PT_DYNAMIC, DYNAMIC_START, DYNAMIC_BYTES),
        (libc::PT_GNU_STACK, 0, 0),
    ] {
        push(
            &mut file,
            &[(4, kind as usize), (4, (libc::PF_R | libc::PF_W) as usize)],
        );
        push(
            &mut file,
            &[start, start, start, len, len, SEGMENT_ALIGN].map(|value| (8, value)),
        );
    }
    for (tag, value) in [
        (DT_SONAME, 1),
        (DT_SYMTAB, SYMBOLS_START),
        (DT_SYMENT, SYMBOL_BYTES),
        (DT_HASH, hash_start),
        (DT_STRTAB, names_start),
        (DT_STRSZ, names.len()),
        (DT_VERDEF, definition_start),
        (DT_VERDEFNUM, 1),
        (DT_VERSYM, indices_start),
        (DT_NULL, 0),
    ] {
        push(&mut file, &[(8, tag), (8, value)]);
    }
    [file, table, hash, versions, names.into_bytes()].concat()
}
