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
    /// It is zero until the first call that finds it.
    address: AtomicUsize,
}

/// The simulator has the name with no version, and is loaded already if it is wanted. NVIDIA's
/// driver must be opened by its version, since the plain name may be a toolkit's stub.
unsafe fn open() -> usize {
    let mut library = unsafe { dlopen(FILES[0].as_ptr().cast(), RTLD_LAZY | RTLD_NOLOAD) };
    for file in if IS_DRIVER { &FILES[1..] } else { &FILES } {
        if library == 0 {
            library = unsafe { dlopen(file.as_ptr().cast(), RTLD_LAZY) };
        }
    }
    library
}

extern "C" fn fail() -> c_int {
    NOT_INITIALISED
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
    if address == 0 {
        let text = c"gputest: no %s with `%s` is installed. To run on the simulator, add `gputest::simulate_cuda!();`\n";
        unsafe { dprintf(STDERR, text.as_ptr(), FILES[0].as_ptr(), name) };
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
    ($library:literal, $not_initialised:literal, $($name:ident)*) => {
        const IS_DRIVER: bool = matches!($library.as_bytes(), b"cuda");
        const NOT_INITIALISED: c_int = $not_initialised;
        static FILES: [&str; 6] = [
            concat!("lib", $library, ".so\0"),
            concat!("lib", $library, ".so.13\0"),
            concat!("lib", $library, ".so.12\0"),
            concat!("lib", $library, ".so.11\0"),
            concat!("lib", $library, ".so.10\0"),
            concat!("lib", $library, ".so.1\0"),
        ];
        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                static FUNCTION: Function = Function {
                    name: concat!(stringify!($name), "\0"),
                    address: AtomicUsize::new(0),
                };
                naked_asm!("lea r11, [rip + {function}]", "jmp {jump}", function = sym FUNCTION, jump = sym jump)
            }
        )*
    };
}

