//! What the checks of a sweep have been worth, over all its trials.
//!
//! One trial may have no elements, or data that are constant or tiny. So a check is empty, weak or
//! unable to fail only if it is so in every trial.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Mutex;

use crate::base::error::{Error, Result};
use crate::base::policy::{Policy, PolicyClass};
use crate::base::sync::lock;
use crate::base::warning::{DENIED, warn_once};

/// What a check that found nothing wrong was worth. A later variant is worth more.
#[derive(Debug)]
pub(crate) enum Worth {
    Empty,
    /// It could not have failed.
    Refused(Error),
    /// It could hardly have failed, for this reason.
    Weak(String),
    Full,
}

impl Worth {
    fn rank(&self) -> u8 {
        match self {
            Self::Empty => 0,
            Self::Refused(_) => 1,
            Self::Weak(_) => 2,
            Self::Full => 3,
        }
    }

    /// Fails if the check is refused. Warns if it is weak, unless the test allows or denies that.
    pub fn judge(self, place: &Location, test: &str, policy: &Policy) -> Result<()> {
        match self {
            Self::Refused(error) => Err(error),
            Self::Weak(_) if policy.allows_weak_check(place) => Ok(()),
            Self::Weak(text) if policy.denies(PolicyClass::WeakCheck) => {
                Err(Error::invalid_check(format!("{text}\n{DENIED}")))
            }
            Self::Weak(text) => {
                warn_once(place.to_string(), test, &text);
                Ok(())
            }
            Self::Empty | Self::Full => Ok(()),
        }
    }
}

/// The most that each check has been worth.
#[derive(Debug, Default)]
pub(crate) struct CheckLog(Mutex<BTreeMap<&'static Location<'static>, Worth>>);

impl CheckLog {
    pub fn record(&self, place: &'static Location<'static>, worth: Worth) {
        let mut checks = lock(&self.0);
        if checks
            .get(place)
            .is_none_or(|best| worth.rank() >= best.rank())
        {
            checks.insert(place, worth);
        }
    }

    /// The verdict on the checks of a sweep whose trials have all passed.
    pub fn judge(&self, test: &str, policy: &Policy) -> Result<()> {
        let checks = std::mem::take(&mut *lock(&self.0));
        if !checks.is_empty() && checks.values().all(|worth| matches!(worth, Worth::Empty)) {
            return Err(Error::invalid_check(
                "every check in every trial of this sweep has empty sides, so it has compared nothing",
            ));
        }
        for (place, worth) in checks {
            worth.judge(place, test, policy).map_err(|error| {
                let text =
                    format!("the check at {place} is refused in every trial. In the last: {error}");
                Error::new(error.kind(), text)
            })?;
        }
        Ok(())
    }
}
