//! CUDA's driver and runtime APIs, cuBLAS and cuRAND, over the simulator. Depend on `gputest` instead.
//!
//! [`libraries`] puts these functions in the place of NVIDIA's, inside one test process. The crate
//! knows nothing of tests: it asks a [`Caller`] what a launch may use, and gives it every finding.
//! The project's `docs/architecture.md` has the map of its modules.

mod api;
mod call;
mod caller;
mod capture;
mod card;
mod dependent;
mod execution;
mod failed_call;
mod finding;
mod handle;
mod history;
mod holder;
mod host_call;
mod launcher;
pub mod libraries;
mod memory;
mod objects;
mod order;
mod queue;
mod runtime_call;
mod stack;
mod state;
mod status;
mod system;
mod tenant;

pub use self::call::let_pending_work_run;
pub use self::caller::{Caller, KernelRun, set_caller};
pub use self::failed_call::report_failed_calls;
pub use self::finding::{HostFinding, HostSite, StreamName};
pub use self::holder::Holder;
pub use self::host_call::{FailedCall, FindLines, HostCall};
pub use self::launcher::{lend, run_launcher};
pub use self::stack::HostLine;
pub use self::status::Status;
pub use self::system::{at_exit, exit_now};
pub use self::tenant::Tenant;
