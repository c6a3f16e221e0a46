//! The arguments of `simulate_cuda!`, which hold for the whole process.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use crate::base::policy::{Policy, PolicyRules};

/// One `simulate_cuda!`, as written.
#[allow(missing_docs, reason = "the fields are its arguments")]
pub struct Simulation {
    pub policy: PolicyRules,
    pub min_sm: Option<u32>,
    pub max_steps: Option<u64>,
}

/// A program may have several, as merged doctests do. They all hold.
pub(super) struct Settings {
    pub policies: Vec<Policy>,
    pub min_sm: Option<u32>,
    pub max_steps: Option<u64>,
}

static SETTINGS: RwLock<Settings> = RwLock::new(Settings {
    policies: Vec::new(),
    min_sm: None,
    max_steps: None,
});

pub(super) fn add(simulation: &Simulation) {
    let mut settings = SETTINGS.write().unwrap_or_else(PoisonError::into_inner);
    settings.policies.push(Policy::new(simulation.policy));
    settings.min_sm = settings.min_sm.max(simulation.min_sm);
    settings.max_steps = settings.max_steps.max(simulation.max_steps);
}

pub(super) fn get() -> RwLockReadGuard<'static, Settings> {
    SETTINGS.read().unwrap_or_else(PoisonError::into_inner)
}
