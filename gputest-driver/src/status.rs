//! The codes that NVIDIA's functions return.

use std::ffi::CStr;
use std::fmt;

use gputest_sim::FindingKind;

/// A `CUresult`, a `cudaError_t`, or a status of cuBLAS or cuRAND. Zero is success in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub(crate) i32);

pub(crate) type Result<T, E = Status> = std::result::Result<T, E>;

pub(crate) const SUCCESS: Status = Status(0);

macro_rules! errors {
    ($($code:literal $name:ident $text:literal;)*) => {
        $(
            #[allow(dead_code, reason = "host code may ask about an error that is never returned")]
            pub(crate) const $name: Status = Status($code);
        )*

        impl Status {
            /// The driver's name for the status, and what it means.
            pub(crate) fn describe(self) -> Option<[&'static CStr; 2]> {
                let name = |name: &'static str| CStr::from_bytes_with_nul(name.as_bytes()).ok();
                match self.0 {
                    0 => Some([c"CUDA_SUCCESS", c"no error"]),
                    $($code => Some([name(concat!("CUDA_ERROR_", stringify!($name), "\0"))?, $text]),)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    1 INVALID_VALUE c"invalid argument";
    2 OUT_OF_MEMORY c"out of memory";
    3 NOT_INITIALIZED c"cuInit has not been called";
    4 DEINITIALIZED c"the driver is shutting down";
    100 NO_DEVICE c"there is no device";
    101 INVALID_DEVICE c"no device has this ordinal";
    200 INVALID_IMAGE c"the module is not PTX";
    201 INVALID_CONTEXT c"no valid context is current";
    209 NO_BINARY_FOR_GPU c"gputest's simulator runs only PTX, which `nvcc --ptx` or nvrtcGetPTX gives";
    215 UNSUPPORTED_LIMIT c"the device has no such limit";
    218 INVALID_PTX c"the PTX does not compile";
    222 UNSUPPORTED_PTX_VERSION c"the PTX is newer than the driver";
    301 FILE_NOT_FOUND c"file not found";
    400 INVALID_HANDLE c"the handle is null, or its object has been destroyed";
    401 ILLEGAL_STATE c"the object is in no state for this call";
    500 NOT_FOUND c"nothing has this name";
    600 NOT_READY c"the work has not finished";
    700 ILLEGAL_ADDRESS c"a kernel used an illegal address; see gputest's report";
    701 LAUNCH_OUT_OF_RESOURCES c"the launch asks for too much";
    702 LAUNCH_TIMEOUT c"a kernel did not end; see gputest's report";
    709 CONTEXT_IS_DESTROYED c"the context has been destroyed";
    710 ASSERT c"an assert failed in a kernel; see gputest's report";
    714 HARDWARE_STACK_ERROR c"a kernel overflowed its stack; see gputest's report";
    716 MISALIGNED_ADDRESS c"a kernel used a misaligned address; see gputest's report";
    719 LAUNCH_FAILED c"the work has a fault; see gputest's report";
    720 COOPERATIVE_LAUNCH_TOO_LARGE c"the device cannot hold the whole grid at once";
    800 NOT_PERMITTED c"a host function may not wait for the device";
    801 NOT_SUPPORTED c"gputest's simulator does not support this";
    900 STREAM_CAPTURE_UNSUPPORTED c"the call is not allowed while a stream is capturing";
    901 STREAM_CAPTURE_INVALIDATED c"an earlier error has broken the capture";
    902 STREAM_CAPTURE_MERGE c"the call would merge two captures";
    903 STREAM_CAPTURE_UNMATCHED c"the capture did not begin on this stream";
    904 STREAM_CAPTURE_UNJOINED c"a stream has not rejoined the one on which the capture began";
    905 STREAM_CAPTURE_ISOLATION c"captured work cannot wait for work outside its capture";
    906 STREAM_CAPTURE_IMPLICIT c"the legacy stream would wait for a stream that is capturing";
    907 CAPTURED_EVENT c"the event was last recorded in a capture";
    908 STREAM_CAPTURE_WRONG_THREAD c"the capture began on another thread";
    912 INVALID_CLUSTER_SIZE c"the cluster does not suit the grid, the kernel or the device";
    999 UNKNOWN c"gputest's driver has failed; see its report";
}

impl Status {
    /// What a GPU returns for a kernel's fault. For one that it cannot see, the launch just fails.
    pub(crate) fn of_fault(kind: FindingKind) -> Self {
        match kind {
            FindingKind::OutOfBounds | FindingKind::NullPointer => ILLEGAL_ADDRESS,
            FindingKind::Misaligned => MISALIGNED_ADDRESS,
            FindingKind::Assert => ASSERT,
            FindingKind::StackOverflow => HARDWARE_STACK_ERROR,
            FindingKind::StepBudget | FindingKind::Deadlock => LAUNCH_TIMEOUT,
            _ => LAUNCH_FAILED,
        }
    }
}

impl From<Status> for Result<()> {
    fn from(status: Status) -> Self {
        if status == SUCCESS {
            Ok(())
        } else {
            Err(status)
        }
    }
}

impl From<&gputest_sim::Error> for Status {
    fn from(error: &gputest_sim::Error) -> Self {
        match error.kind() {
            gputest_sim::ErrorKind::Malformed => INVALID_PTX,
            gputest_sim::ErrorKind::OutOfMemory => OUT_OF_MEMORY,
            gputest_sim::ErrorKind::InvalidLaunch => INVALID_VALUE,
            gputest_sim::ErrorKind::Timeout => LAUNCH_TIMEOUT,
            _ => NOT_SUPPORTED,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [name, text] = self
            .describe()
            .unwrap_or_default()
            .map(CStr::to_string_lossy);
        write!(f, "{text} ({name})")
    }
}

/// Fails with `CUDA_ERROR_INVALID_VALUE` unless an argument meets its condition.
pub(crate) fn require(is_valid: bool) -> Result<()> {
    if is_valid { Ok(()) } else { Err(INVALID_VALUE) }
}
