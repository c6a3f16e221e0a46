//! Calls a function of NVIDIA's libraries by its name, with any arguments, and writes down the result.
//!
//! cudarc's own declarations would not do: their enums cannot hold an invalid value, and the
//! functions that they have depend on the CUDA version of the build.

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use gputest::prelude::*;
use libloading::Library;

/// What starts each line of a transcript, in the output of a scenario's process.
pub const MARK: &str = "transcript: ";

/// A value as C takes it.
pub trait Argument {
    type C;
    fn to_c(self) -> Self::C;
}

macro_rules! by_value {
    ($($type:ty as $c:ty),*) => {$(
        impl Argument for $type {
            type C = $c;
            fn to_c(self) -> $c {
                self as $c
            }
        }
    )*};
}

// An integer fills its register, so one literal serves for an `int`, a size and a null pointer.
by_value!(i32 as i64, u64 as u64, usize as u64, f32 as f32, f64 as f64);

impl<T: ?Sized> Argument for &T {
    type C = *const u8;
    fn to_c(self) -> *const u8 {
        std::ptr::from_ref(self).cast()
    }
}

impl<T: ?Sized> Argument for &mut T {
    type C = *mut u8;
    fn to_c(self) -> *mut u8 {
        std::ptr::from_mut(self).cast()
    }
}

/// The function of this name, as type `F`.
///
/// # Safety
///
/// `F` must be a function pointer that passes what the function takes.
pub unsafe fn function<F: Copy>(name: &str) -> F {
    fn open(names: &[&str]) -> Library {
        // SAFETY: these are NVIDIA's libraries, or the simulator in their place.
        let opened = names
            .iter()
            .find_map(|name| unsafe { Library::new(*name) }.ok());
        opened.expect(names[0])
    }
    static CUDA: LazyLock<Library> = LazyLock::new(|| open(&["libcuda.so.1"]));
    static BLAS: LazyLock<Library> = LazyLock::new(|| open(&["libcublas.so", "libcublas.so.13"]));
    static RAND: LazyLock<Library> = LazyLock::new(|| open(&["libcurand.so", "libcurand.so.10"]));
    let library = match name {
        _ if name.starts_with("cublas") => &BLAS,
        _ if name.starts_with("curand") => &RAND,
        _ => &CUDA,
    };
    // SAFETY: the caller vouches for the type, and the library stays open.
    *unsafe { library.get(name) }.expect(name)
}

/// Makes a call, and gives its status.
macro_rules! status {
    ($name:ident($($argument:expr),*)) => {{
        // SAFETY: a scenario passes only pointers that are null, or that hold what the function
        // reads and writes.
        unsafe {
            let function: unsafe extern "C" fn($(status!(@ $argument)),*) -> i32 =
                $crate::conformance::call::function(stringify!($name));
            function($($crate::conformance::call::Argument::to_c($argument)),*)
        }
    }};
    (@ $argument:expr) => { _ };
}

/// Makes each call, and writes down its status.
macro_rules! call {
    ($($name:ident($($argument:expr),* $(,)?));+ $(;)?) => {{$(
        let status = status!($name($($argument),*));
        let arguments: &[&str] = &[$(stringify!($argument)),*];
        let call = format!("{}({})", stringify!($name), arguments.join(", "));
        $crate::conformance::call::write_line(&format!("{call} -> {status}"));
    )+}};
}

/// Makes a call that must succeed, and gives the handle or the address that it puts in its first
/// argument.
macro_rules! make {
    ($name:ident($($argument:expr),*)) => {{
        let mut made = 0_u64;
        assert_eq!(status!($name(&mut made $(, $argument)*)), 0, stringify!($name));
        made
    }};
}

/// Writes down each value.
macro_rules! show {
    ($($value:expr),+) => {{$(
        $crate::conformance::call::write_line(&format!("{} = {:?}", stringify!($value), $value));
    )+}};
}

/// `stringify!` keeps the line breaks of its source, which must not reach the record.
pub fn write_line(text: &str) {
    let words: Vec<_> = text.split_whitespace().collect();
    println!("\n{MARK}{}", words.join(" "));
}

/// Starts the driver, and makes the primary context current.
pub fn start() -> u64 {
    assert_eq!(status!(cuInit(0)), 0);
    let context = make!(cuDevicePrimaryCtxRetain(0));
    assert_eq!(status!(cuCtxSetCurrent(context)), 0);
    context
}

pub fn upload<T: Copy>(values: &[T]) -> u64 {
    let address = make!(cuMemAlloc_v2(size_of_val(values)));
    assert_eq!(
        status!(cuMemcpyHtoD_v2(address, values, size_of_val(values))),
        0
    );
    assert_eq!(status!(cuCtxSynchronize()), 0);
    address
}

pub fn download<T: Copy + Default>(address: u64, count: usize) -> Vec<T> {
    let mut values = vec![T::default(); count];
    assert_eq!(status!(cuCtxSynchronize()), 0);
    let len = size_of_val(&*values);
    assert_eq!(status!(cuMemcpyDtoH_v2(&mut *values, address, len)), 0);
    values
}

/// Four integers of pinned or managed memory.
pub fn on_host(address: u64) -> &'static mut [i32; 4] {
    // SAFETY: the scenario has allocated them, and has waited for the device.
    unsafe { &mut *(address as *mut [i32; 4]) }
}

pub fn ptx() -> CString {
    let kernels = Gpu::simulator().compile("tests/driver/conformance/kernels.cu");
    CString::new(kernels.ptx()).unwrap()
}

pub fn kernel(name: &CStr) -> u64 {
    let module = make!(cuModuleLoadData(&*ptx()));
    make!(cuModuleGetFunction(module, name))
}

/// The address of a value, for a list of a kernel's arguments.
pub fn at<T>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

/// Adds `amount` to four integers with the kernel `add`, and gives the launch's status.
pub fn add_on(stream: u64, add: u64, x: u64, amount: i32) -> i32 {
    let arguments = [at(&x), at(&amount)];
    status!(cuLaunchKernel(
        add, 1, 1, 1, 4, 1, 1, 0, stream, &arguments, 0
    ))
}
