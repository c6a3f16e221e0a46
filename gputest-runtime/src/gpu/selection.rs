//! Which device a test runs on.

use std::sync::{Arc, Once};

use gputest_sim::Arch;

use crate::backend::Backend;
use crate::backend::cuda::{self, Cuda, PhysicalDevice};
use crate::backend::sim::Simulator;
use crate::base::env::{self, DEFAULT_ARCH, DeviceChoice, SIMULATED_ARCHS};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::progress::announce;
use crate::base::test_state::{TestOptions, TestState};

/// The device that a test runs on.
pub(crate) enum Placement {
    Gpu(&'static PhysicalDevice),
    Simulator(Arch),
}

/// A back end for the running test, as `GPUTEST_DEVICE` and the test's options choose.
pub(crate) fn open(test: &TestState) -> Result<Arc<dyn Backend>> {
    open_and_tell(test, announce_once)
}

/// The same, without the line that says where the tests run.
pub(crate) fn open_unannounced(test: &TestState) -> Result<Arc<dyn Backend>> {
    open_and_tell(test, |_| ())
}

fn open_and_tell(test: &TestState, tell: fn(&Placement)) -> Result<Arc<dyn Backend>> {
    if test.options.is_simulated {
        return open_simulator(test);
    }
    let usual = usual_placement()?;
    let placement = placement_for(&test.options, &usual)?;
    tell(&usual);
    Ok(match placement {
        Placement::Gpu(gpu) => Arc::new(Cuda::new(gpu)?),
        Placement::Simulator(arch) => {
            // A sweep says so before its first trial.
            if let (Placement::Gpu(gpu), Some(needed), None) =
                (usual, need(&test.options), &test.checks)
            {
                let name = &test.name;
                let gpu = &gpu.info;
                announce(&format!(
                    "{name} needs {needed} and the GPU is {gpu}, so it runs on the simulator"
                ));
            }
            simulator(arch, &test.options)
        }
    })
}

/// A simulator for the running test, whether or not there is a GPU.
pub(crate) fn open_simulator(test: &TestState) -> Result<Arc<dyn Backend>> {
    let usual = env::settings()?.device.simulated_arch();
    Ok(simulator(
        simulated_card(&test.options, usual)?,
        &test.options,
    ))
}

/// Unless the test names its card, a simulator from the default one on runs PTX for later cards too,
/// so that a committed `.ptx` file needs no option.
fn simulator(card: Arch, options: &TestOptions) -> Arc<dyn Backend> {
    let simulator = Simulator::new(card);
    Arc::new(
        if options.target.is_none() && card.sm() >= DEFAULT_ARCH.sm() {
            simulator.running_later_ptx()
        } else {
            simulator
        },
    )
}

/// What `arch` or `min_sm` asks of a GPU.
fn need(options: &TestOptions) -> Option<Arch> {
    options.target.or(options.min_sm.map(Arch::new))
}

/// Whether a test may run on a GPU of this architecture. A baseline `arch` asks for that very card.
fn suits(options: &TestOptions, card: Arch) -> bool {
    match options.target {
        Some(target) if target == target.card() => target == card,
        _ => need(options).is_none_or(|needed| needed.runs_on(card)),
    }
}

/// Whether a test with these options runs on the simulator. Fails if the test can run nowhere.
pub(crate) fn uses_simulator(options: &TestOptions) -> Result<bool> {
    Ok(options.is_simulated
        || matches!(
            placement_for(options, &usual_placement()?)?,
            Placement::Simulator(_)
        ))
}

/// Says where the tests of this process run, unless that has been said.
pub(crate) fn announce_once(placement: &Placement) {
    static SAID: Once = Once::new();
    // A rerun's parent has said it already.
    if !env::is_rerun() {
        SAID.call_once(|| match placement {
            Placement::Gpu(gpu) => {
                announce(&format!("running on GPU {}, {}", gpu.ordinal, gpu.info))
            }
            Placement::Simulator(arch) => announce(&format!("running on the simulator ({arch})")),
        });
    }
}

/// Where a test with no options runs.
fn usual_placement() -> Result<Placement> {
    let choice = env::settings()?.device;
    let wanted = match choice {
        DeviceChoice::Sim(arch) => return Ok(Placement::Simulator(arch)),
        DeviceChoice::Auto => None,
        DeviceChoice::Gpu(ordinal) => ordinal,
    };
    match cuda::count()? {
        Ok(count) => Ok(Placement::Gpu(PhysicalDevice::get(ordinal(
            wanted,
            env::runner_slot(),
            count,
        )?)?)),
        Err(_) if choice == DeviceChoice::Auto => Ok(Placement::Simulator(DEFAULT_ARCH)),
        Err(why) => Err(Error::new(
            ErrorKind::Device,
            format!("GPUTEST_DEVICE asks for a GPU, but {why}"),
        )),
    }
}

/// Under nextest, tests that run at the same time take turns round the GPUs.
fn ordinal(wanted: Option<usize>, slot: Option<usize>, count: usize) -> Result<usize> {
    match wanted {
        Some(ordinal) if ordinal >= count => {
            let message = format!(
                "GPUTEST_DEVICE asks for GPU {ordinal}, but the last one is GPU {}",
                count - 1
            );
            Err(Error::new(ErrorKind::Device, message))
        }
        Some(ordinal) => Ok(ordinal),
        None => Ok(slot.unwrap_or(0) % count),
    }
}

fn placement_for(options: &TestOptions, usual: &Placement) -> Result<Placement> {
    let choice = env::settings()?.device;
    let refusal = match *usual {
        Placement::Gpu(gpu) if suits(options, gpu.info.arch) => return Ok(Placement::Gpu(gpu)),
        Placement::Gpu(gpu) if options.requires_gpu || choice != DeviceChoice::Auto => {
            let needed = need(options).unwrap_or(gpu.info.arch);
            format!("this test needs {needed}, but the GPU is {}", gpu.info)
        }
        Placement::Gpu(_) => {
            return simulated_card(options, DEFAULT_ARCH).map(Placement::Simulator);
        }
        Placement::Simulator(arch) if !options.requires_gpu => {
            return simulated_card(options, arch).map(Placement::Simulator);
        }
        Placement::Simulator(_) if choice == DeviceChoice::Auto => {
            format!(
                "this test requires a GPU, but {}",
                cuda::count()?.err().unwrap_or_default()
            )
        }
        Placement::Simulator(_) => {
            "this test requires a GPU, but GPUTEST_DEVICE asks for the simulator".to_owned()
        }
    };
    Err(Error::new(ErrorKind::Device, refusal))
}

/// The card that the simulator stands for in a test with these options.
pub(crate) fn simulated_card(options: &TestOptions, usual: Arch) -> Result<Arch> {
    let Some(card) = options.target.map(Arch::card) else {
        return simulated_arch(options.min_sm, usual);
    };
    if SIMULATED_ARCHS.contains(&card) {
        return Ok(card);
    }
    let known = SIMULATED_ARCHS.map(|arch| arch.to_string()).join(", ");
    let message = format!("the simulator cannot stand for {card}. It has {known}");
    Err(Error::new(ErrorKind::Device, message))
}

/// The first architecture, from the usual one on, that is at least `min_sm`.
pub(crate) fn simulated_arch(min_sm: Option<u32>, usual: Arch) -> Result<Arch> {
    let needed = min_sm.unwrap_or(0).max(usual.sm());
    SIMULATED_ARCHS
        .into_iter()
        .find(|arch| arch.sm() >= needed)
        .ok_or_else(|| {
            let message = format!(
                "this test needs sm_{needed}, which is past the simulator's last; \
                 add `requires_gpu`"
            );
            Error::new(ErrorKind::Device, message)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runner_slots_spread_over_the_gpus_unless_one_is_named() {
        let spread: Vec<_> = (0..5)
            .map(|slot| ordinal(None, Some(slot), 3).unwrap())
            .collect();
        assert_eq!(spread, [0, 1, 2, 0, 1]);
        assert_eq!(ordinal(None, None, 3).unwrap(), 0);
        assert_eq!(ordinal(Some(2), Some(1), 3).unwrap(), 2);
        assert_eq!(
            ordinal(Some(3), None, 3).unwrap_err().kind(),
            ErrorKind::Device
        );
    }

    #[test]
    fn the_simulator_rises_to_the_architecture_that_a_test_needs() {
        let needing = |sm| simulated_arch(Some(sm), Arch::new(80)).ok().map(Arch::sm);
        assert_eq!(
            [70, 80, 88, 90, 100, 121].map(needing),
            [Some(80), Some(80), Some(89), Some(90), Some(100), None]
        );
    }

    #[test]
    fn arch_suits_only_the_cards_that_it_names() {
        let cards = |version| {
            let options = TestOptions {
                target: Arch::from_version(version),
                ..TestOptions::default()
            };
            let all = [89, 90, 100, 103, 120].into_iter();
            Vec::from_iter(all.filter(|&sm| suits(&options, Arch::new(sm))))
        };
        assert_eq!(cards("90a"), [90]);
        assert_eq!(cards("89"), [89]);
        assert_eq!(cards("100f"), [100, 103]);
    }
}
