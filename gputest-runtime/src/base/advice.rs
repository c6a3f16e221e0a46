//! Tells a user whose build is unoptimised which profile lines to add, once a call has been slow.

use std::sync::Once;
use std::time::{Duration, Instant};

use crate::base::progress::announce;

/// An unoptimised launch that takes longer than this earns the advice.
const SLOW_LAUNCH: Duration = Duration::from_secs(1);
/// The same for a check or a call that makes data. Optimised, few of those take this long.
const SLOW_LOOP: Duration = Duration::from_millis(100);

/// The README gives the same lines.
const PROFILE_LINES: &str = r#"[profile.dev.package]
gputest-sim = { opt-level = 3, codegen-units = 1, debug = false, debug-assertions = false, incremental = false }
gputest-loops = { opt-level = 3, codegen-units = 1, debug = false, debug-assertions = false, incremental = false }
gputest-runtime = { debug = false, incremental = false }
gputest-driver = { debug = false, incremental = false }
"*" = { debug = false }
"#;

/// Gives the advice when it is dropped, if that is too long after it was made.
pub(crate) struct Timer {
    start: Instant,
    limit: Duration,
    /// The start of a sentence about what is slow.
    subject: &'static str,
}

/// Times a launch on the simulator, unless that crate is optimised.
#[must_use]
pub(crate) fn time_simulator() -> Option<Timer> {
    (!gputest_sim::OPTIMISED).then(|| Timer::start(SLOW_LAUNCH, "the simulator is"))
}

/// Times a call into `gputest_loops`, unless that crate is optimised.
#[must_use]
pub(crate) fn time_loops() -> Option<Timer> {
    (!gputest_loops::OPTIMISED).then(|| Timer::start(SLOW_LOOP, "checks and test data are"))
}

impl Timer {
    fn start(limit: Duration, subject: &'static str) -> Self {
        Self {
            start: Instant::now(),
            limit,
            subject,
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        static ADVISED: Once = Once::new();
        if self.start.elapsed() > self.limit {
            ADVISED.call_once(|| {
                announce(&format!(
                    "{} many times faster with these lines in your workspace's Cargo.toml:\n\n\
                     {PROFILE_LINES}",
                    self.subject
                ));
            });
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_readme_gives_the_same_lines() {
        assert!(include_str!("../../../README.md").contains(super::PROFILE_LINES));
    }
}
