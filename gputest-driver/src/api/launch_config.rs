//! A `CUlaunchConfig`, and the attributes that it lists.

use std::mem::MaybeUninit;

use super::cluster::LAST_SCHEDULING_POLICY;
use crate::caller;
use crate::handle::Handle;
use crate::status::{NOT_SUPPORTED, Result, require};

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const CLUSTER_SCHEDULING_POLICY: u32 = 5;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
/// These only tune speed: none, the access policy window, the way of waiting, the priority, the two
/// about domains of memory synchronisation, the preferred cluster, and the carveout of shared memory.
const TUNING: [u32; 8] = [0, 1, 3, 8, 9, 10, 11, 14];

/// The start of a `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub shape: Shape,
    pub stream: Handle,
    pub attributes: *const Attribute,
    pub attribute_count: u32,
}

/// A `CUlaunchAttribute`, whose value is a union of 64 bytes.
#[repr(C, align(8))]
pub(super) struct Attribute {
    id: u32,
    padding: MaybeUninit<u32>,
    value: [MaybeUninit<u32>; 16],
}

/// What the attributes of a launch ask for.
#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub is_cooperative: bool,
    pub cluster: Option<[u32; 3]>,
    /// Whether it may start before the previous kernel of its stream has ended.
    pub is_dependent: bool,
}

impl LaunchConfig {
    pub fn attributes(&self) -> Result<Attributes> {
        require(self.attribute_count == 0 || !self.attributes.is_null())?;
        let mut attributes = Attributes::default();
        for index in 0..self.attribute_count as usize {
            // SAFETY: the list has that many attributes.
            let attribute = unsafe { &*self.attributes.add(index) };
            // SAFETY: each arm reads only the words that its attribute's value has.
            let word = |index: usize| unsafe { attribute.value[index].assume_init() };
            match attribute.id {
                COOPERATIVE => attributes.is_cooperative = word(0) != 0,
                CLUSTER_DIMENSION => {
                    let blocks = [0, 1, 2].map(word);
                    attributes.cluster = (blocks != [0; 3]).then_some(blocks);
                }
                CLUSTER_SCHEDULING_POLICY => require(word(0) <= LAST_SCHEDULING_POLICY)?,
                PROGRAMMATIC_STREAM_SERIALIZATION => attributes.is_dependent = word(0) != 0,
                id if TUNING.contains(&id) => {}
                id => {
                    let text = format!("the simulator does not support launch attribute {id}");
                    caller::current().announce(&text);
                    return Err(NOT_SUPPORTED);
                }
            }
        }
        Ok(attributes)
    }
}
