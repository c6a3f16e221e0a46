//! Runs the scenarios of `runtime.cu`.

use crate::shared_object;

macro_rules! in_cpp {
    ($($name:ident),+) => {$(
        pub fn $name() {
            let library = shared_object::open("tests/driver/conformance/runtime.cu", &[]);
            // SAFETY: a scenario takes and gives nothing.
            unsafe { library.get::<extern "C" fn()>(stringify!($name)) }.unwrap()();
        }
    )+};
}

in_cpp! {
    runtime_devices, runtime_errors, runtime_copies,
    runtime_launches, runtime_functions, runtime_graphs,
    hopper_runtime
}
