//! Runs a suite on gputest's CUDA back end with no GPU, for `make test-cuda-back-end`.
//!
//! With `OVER_THE_SIMULATOR=1` and `GPUTEST_DEVICE=gpu`, the simulator is the driver, and gputest takes
//! it for a GPU's. Every detector then watches the back end's own calls and kernels too.
#![cfg(target_os = "linux")]

extern "C" fn serve_if_asked() {
    let is = |name, value| std::env::var(name).as_deref() == Ok(value);
    if is("OVER_THE_SIMULATOR", "1") && is("GPUTEST_DEVICE", "gpu") {
        gputest::__private::simulation_support::serve_as_a_gpu();
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = serve_if_asked;
