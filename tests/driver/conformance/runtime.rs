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
    runtime_devices, runtime_properties, runtime_errors, runtime_memory, runtime_copies, runtime_symbols,
    runtime_managed_variables, runtime_launches, runtime_functions, runtime_streams, runtime_graphs,
    runtime_entry_points, hopper_runtime
}
