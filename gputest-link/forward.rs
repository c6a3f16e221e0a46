//! Functions that jump to those of the same name in a library, which is opened at the first call.
//!
//! The build script compiles this once for each library, with a call of `forward!` at its end. The
//! result is linked as a C library, so it must need nothing but libc.
#![no_std]

use core::arch::naked_asm;
use core::ffi::{c_char, c_int};
use core::sync::atomic::{AtomicUsize, Ordering};

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const STDERR: c_int = 2;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> usize;
    fn dlsym(library: usize, name: *const c_char) -> usize;
    fn dprintf(descriptor: c_int, format: *const c_char, ...) -> c_int;
}

#[repr(C)]
struct Function {
    name: &'static str,
    /// Whether it returns the text of a status, where the others return a status.
    gives_text: bool,
    /// Whether nvcc's objects call it by themselves, in programs that may never use CUDA.
    registers_kernels: bool,
    /// It is zero until the first call that finds it.
    address: AtomicUsize,
}

/// The simulator is loaded already if it is wanted, so one of `STAND_INS` comes before any of `FILES`.
unsafe fn open() -> usize {
    static CHOSEN: AtomicUsize = AtomicUsize::new(0);
    // Kernels are registered before `main`, and only the runtime that took them can launch them.
    let mut library = if IS_RUNTIME { CHOSEN.load(Ordering::Acquire) } else { 0 };
    for (files, flags) in [(STAND_INS, RTLD_LAZY | RTLD_NOLOAD), (FILES, RTLD_LAZY)] {
        for file in files {
            if library == 0 {
                library = unsafe { dlopen(file.as_ptr().cast(), flags) };
            }
        }
    }
    CHOSEN.store(library, Ordering::Release);
    library
}

extern "C" fn fail() -> c_int {
    NOT_INITIALISED
}

extern "C" fn describe_failure() -> *const c_char {
    c"the library is not installed".as_ptr()
}

unsafe extern "C" fn find(function: &Function) -> usize {
    let mut address = function.address.load(Ordering::Acquire);
    if address != 0 {
        return address;
    }
    let name = function.name.as_ptr().cast();
    let library = unsafe { open() };
    if library != 0 {
        address = unsafe { dlsym(library, name) };
    }
    if address == 0 && function.gives_text {
        return describe_failure as *const () as usize;
    }
    if address == 0 && function.registers_kernels {
        return fail as *const () as usize;
    }
    if address == 0 {
        let text = c"gputest: no %s with `%s` is installed. To run on the simulator, add `gputest::simulate_cuda!();`\n";
        unsafe { dprintf(STDERR, text.as_ptr(), NAME.as_ptr(), name) };
        return fail as *const () as usize;
    }
    function.address.store(address, Ordering::Release);
    address
}

/// Jumps to the `Function` in r11, with every argument where the caller put it. No function of these
/// libraries takes more than two floats, or is variadic.
#[unsafe(naked)]
unsafe extern "C" fn jump() {
    naked_asm!(
        "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9",
        "sub rsp, 24", "movsd [rsp], xmm0", "movsd [rsp + 8], xmm1",
        "mov rdi, r11", "call {find}",
        "movsd xmm0, [rsp]", "movsd xmm1, [rsp + 8]", "add rsp, 24",
        "pop r9", "pop r8", "pop rcx", "pop rdx", "pop rsi", "pop rdi",
        "jmp rax",
        find = sym find,
    )
}

macro_rules! forward {
    (
        $library:literal, $not_initialised:literal, [$($stand_in:literal),*], [$($file:literal),*],
        $($name:ident $gives_text:literal $registers_kernels:literal)*
    ) => {
        /// By this, `simulate_cuda!` tells these functions from NVIDIA's.
        #[unsafe(export_name = concat!("gputest_forwards_", $library))]
        static MARK: u8 = 0;
        const NAME: &str = concat!("lib", $library, ".so\0");
        const IS_RUNTIME: bool = matches!($library.as_bytes(), b"cudart");
        const NOT_INITIALISED: c_int = $not_initialised;
        const STAND_INS: &[&str] = &[$(concat!($stand_in, "\0")),*];
        const FILES: &[&str] = &[$(concat!($file, "\0")),*];
        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                static FUNCTION: Function = Function {
                    name: concat!(stringify!($name), "\0"),
                    gives_text: $gives_text,
                    registers_kernels: $registers_kernels,
                    address: AtomicUsize::new(0),
                };
                naked_asm!("lea r11, [rip + {function}]", "jmp {jump}", function = sym FUNCTION, jump = sym jump)
            }
        )*
    };
}
