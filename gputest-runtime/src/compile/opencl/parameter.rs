//! A kernel's parameters as OpenCL C declares them. They travel in the PTX as comments, so PTX that
//! is saved from a module keeps its `local` pointers and its argument checks.
//!
//! Each `local` pointer has an `extern` shared array of its own, and its parameter holds an offset
//! from that. On a GPU all such arrays start at the same byte, and the offsets keep them apart. The
//! simulator is given each array's size instead, and so finds an overrun of any one.

/// Starts a line that goes on with the kernel, the name, and the two spellings of the type.
const COMMENT: &str = "// OpenCL parameter: ";
const SEPARATOR: &str = " | ";

pub(crate) struct OpenClParameter {
    pub name: String,
    /// The type with its address space, such as `global uint*`.
    pub text: String,
    /// The type in CUDA C++ that takes the same arguments.
    pub cpp: String,
}

impl OpenClParameter {
    /// The alignment of `local` memory, which is that of the widest type, `long16`.
    pub const LOCAL_ALIGN: usize = 128;

    /// The parameters of a kernel, or none if it is not from OpenCL C.
    pub fn list(ptx: &str, kernel: &str) -> Vec<Self> {
        let start = format!("\n{COMMENT}{kernel}{SEPARATOR}");
        let parse = |rest: &str| {
            let mut fields = rest.lines().next()?.split(SEPARATOR).map(str::to_owned);
            Some(Self {
                name: fields.next()?,
                text: fields.next()?,
                cpp: fields.next()?,
            })
        };
        ptx.split(&start).skip(1).filter_map(parse).collect()
    }

    pub(super) fn comment(&self, kernel: &str) -> String {
        COMMENT.to_owned() + &[kernel, &self.name, &self.text, &self.cpp].join(SEPARATOR)
    }

    pub fn is_local(&self) -> bool {
        self.text.starts_with("local ")
    }

    /// The symbol of its array, in the form that clang gives a kernel's own `local` arrays.
    pub(super) fn array(&self, kernel: &str) -> String {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        format!("{kernel}_$_{}", self.name.replace(|c| !is_plain(c), "$"))
    }

    /// Declares its array, which is `extern` unless it has a size.
    pub(super) fn declaration(&self, kernel: &str, bytes: Option<usize>) -> String {
        let linkage = if bytes.is_none() { ".extern " } else { "" };
        let size = bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
        let array = self.array(kernel);
        format!(
            "{linkage}.shared .align {} .b8 {array}[{size}];",
            Self::LOCAL_ALIGN
        )
    }
}

/// The PTX, line for line, with a size for the array of each of a kernel's `local` pointers.
pub(crate) fn with_sized_arrays(ptx: &str, kernel: &str, sizes: &[usize]) -> String {
    let parameters = OpenClParameter::list(ptx, kernel);
    let locals = parameters.iter().filter(|parameter| parameter.is_local());
    locals
        .zip(sizes)
        .fold(ptx.to_owned(), |ptx, (local, &bytes)| {
            let sized = local.declaration(kernel, Some(bytes));
            ptx.replacen(&local.declaration(kernel, None), &sized, 1)
        })
}
