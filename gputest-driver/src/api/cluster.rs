//! A function's cluster attributes, and the cluster that a launch of it has.

use gputest_sim::Kernel;
use gputest_sim::limits::PORTABLE_CLUSTER_BLOCKS;

use super::device::card;
use crate::caller;
use crate::objects::{ClusterSettings, Function};
use crate::status::{INVALID_CLUSTER_SIZE, INVALID_VALUE, Result, require};

/// Values of `CUfunction_attribute`.
const MUST_BE_SET: u32 = 10;
const REQUIRED_WIDTH: u32 = 11;
const REQUIRED_DEPTH: u32 = 13;
const NON_PORTABLE_ALLOWED: u32 = 14;
const SCHEDULING_POLICY: u32 = 15;

/// A policy only places blocks on multiprocessors.
pub(super) const LAST_SCHEDULING_POLICY: u32 = 2;

pub(super) fn settings_of(kernel: &Kernel) -> ClusterSettings {
    ClusterSettings {
        required: kernel.cluster.required.unwrap_or_default(),
        ..ClusterSettings::default()
    }
}

pub(super) fn attribute(function: &Function, attribute: u32) -> Result<u32> {
    let settings = function.cluster;
    Ok(match attribute {
        MUST_BE_SET => function.code.kernel.cluster.is_explicit.into(),
        REQUIRED_WIDTH..=REQUIRED_DEPTH => settings.required[(attribute - REQUIRED_WIDTH) as usize],
        NON_PORTABLE_ALLOWED => settings.allows_non_portable.into(),
        SCHEDULING_POLICY => settings.scheduling_policy,
        _ => return Err(INVALID_VALUE),
    })
}

pub(super) fn set_attribute(function: &mut Function, attribute: u32, value: i32) -> Result<()> {
    let settings = &mut function.cluster;
    match (attribute, u32::try_from(value)) {
        (REQUIRED_WIDTH..=REQUIRED_DEPTH, Ok(blocks)) => {
            let axis = (attribute - REQUIRED_WIDTH) as usize;
            let compiled = function.code.kernel.cluster.required;
            require(compiled.is_none_or(|compiled| compiled[axis] == blocks))?;
            settings.required[axis] = blocks;
        }
        (NON_PORTABLE_ALLOWED, _) => settings.allows_non_portable = value != 0,
        (SCHEDULING_POLICY, Ok(policy @ ..=LAST_SCHEDULING_POLICY)) => {
            settings.scheduling_policy = policy;
        }
        _ => return Err(INVALID_VALUE),
    }
    Ok(())
}

/// The most blocks that the card allows in a cluster of a function.
pub(super) fn most_blocks(function: &Function) -> u32 {
    let most = card().0.limits().cluster_blocks;
    if function.cluster.allows_non_portable {
        most
    } else {
        most.min(PORTABLE_CLUSTER_BLOCKS)
    }
}

/// The cluster of a launch, which has `given` among its attributes. The status names no cause, so
/// that is printed.
pub(super) fn resolve(
    function: &Function,
    given: Option<[u32; 3]>,
    grid: [u32; 3],
) -> Result<Option<[u32; 3]>> {
    let mut rules = function.code.kernel.cluster;
    // Host code may have required only some axes, and a launch's own cluster supplies the others.
    let required = function.cluster.required;
    let blocks_in = |axis: usize| match (required[axis], given) {
        (0, Some(given)) => given[axis],
        (blocks, _) => blocks,
    };
    rules.required = (required != [0; 3]).then(|| [0, 1, 2].map(blocks_in));
    let card_blocks = card().0.limits().cluster_blocks;
    let most = most_blocks(function);
    let resolved = match given {
        Some([1, 1, 1]) if card_blocks == 0 => Ok(None),
        Some(_) if card_blocks == 0 => Err(format!(
            "the simulator is {}, which has no clusters; give `min_sm = 90`",
            card().0
        )),
        _ => rules.resolve(given, grid, most),
    };
    resolved.map_err(|mut cause| {
        if rules.resolve(given, grid, card_blocks).is_ok() {
            cause += " without CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED";
        }
        let symbol = &function.code.symbol;
        caller::current().announce(&format!("kernel `{symbol}` cannot be launched: {cause}"));
        INVALID_CLUSTER_SIZE
    })
}
