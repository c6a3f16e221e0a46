//! The macro that makes the simulator the process's CUDA driver.

/// Runs a crate's own CUDA host code on the simulator, wherever `GPUTEST_DEVICE` would choose that.
/// Where it would choose a GPU, the line does nothing.
///
/// ```standalone_crate
/// gputest::simulate_cuda!();
///
/// // A test of yours, unchanged:
/// # use cudarc::driver::CudaContext;
/// let stream = CudaContext::new(0).unwrap().default_stream();
/// let x = stream.clone_htod(&[1, 2, 3]).unwrap();
/// assert_eq!(stream.clone_dtoh(&x).unwrap(), [1, 2, 3]);
/// ```
///
/// Write it once in a test crate, anywhere that an item can stand. It acts before `main`, on Linux.
///
/// | argument | meaning |
/// |---|---|
/// | `allow(race, "why")` | as in [`gpu_test`](crate::gpu_test). It also takes `test = "pattern*"` |
/// | `deny(warnings)` | as in [`gpu_test`](crate::gpu_test) |
/// | `min_sm = 90` | the simulator is at least this card, and is used in place of an older GPU |
/// | `max_steps = 1_000_000_000` | the budget of each launch |
///
/// A finding prints its report, and makes its call return an error. Host code may drop that, so the
/// process also fails as it exits, unless [`take_findings`](crate::take_findings) has claimed the
/// finding. The manual's `host-code.md` has the rest.
pub use gputest_macros::simulate_cuda;
