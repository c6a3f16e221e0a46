//! Tells whether NVIDIA's own CUDA runtime is linked into the program. That cannot use the simulator,
//! and by itself it says only that the driver is too old.

use crate::base::progress::announce;

/// The address of a symbol, or 0 if the linker was given none. Such a reference pulls in no library.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
macro_rules! weak_address {
    ($symbol:literal) => {{
        let address: usize;
        // SAFETY: it only reads an entry of the global offset table.
        unsafe {
            std::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("mov {}, [rip + ", $symbol, "@GOTPCREL]"),
                out(reg) address,
            );
        }
        address
    }};
}

/// The second symbol marks the archive that `gputest-link` puts in the runtime's place.
fn is_linked() -> bool {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    return weak_address!("cudaGetLastError") != 0 && weak_address!("gputest_forwards_cudart") == 0;
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    false
}

/// The run goes on, since its tests may need only the driver.
pub(super) fn warn_if_linked() {
    if is_linked() {
        announce(
            "this program links NVIDIA's CUDA runtime, whose calls will fail on the simulator. \
             Turn on gputest's feature `linked-cuda`, and have build scripts link `cudart` or `cudart_static` with no `static=`",
        );
    }
}
