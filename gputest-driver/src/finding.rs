//! The faults of host code, and their sentences.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use gputest_sim::{FindingKind, Region};

use crate::host_call::HostCall;

/// A fault of host code.
pub struct HostFinding {
    /// Its class.
    pub kind: FindingKind,
    /// What went wrong, as one sentence.
    pub summary: String,
    /// The call at fault, and then the other calls that have a part in it.
    pub sites: Vec<HostSite>,
    /// What would mend it.
    pub advice: Option<&'static str>,
}

/// One call's part in a finding.
#[derive(Clone)]
pub struct HostSite {
    /// What it did, such as `written` or `freed`.
    pub action: &'static str,
    /// The call.
    pub call: Arc<HostCall>,
    /// The stream that it put the work on, if it used one.
    pub stream: Option<StreamName>,
}

/// How a report names a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamName {
    /// A context's null stream.
    Legacy,
    /// A thread's own default stream.
    PerThread,
    /// One that host code made. They are counted from 1.
    Numbered(usize),
    /// One of the streams on which a graph was captured, counted from 1.
    GraphBranch(usize),
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Legacy => f.write_str("the default stream"),
            Self::PerThread => f.write_str("its thread's default stream"),
            Self::Numbered(number) => write!(f, "stream {number}"),
            Self::GraphBranch(number) => write!(f, "branch {number} of a graph"),
        }
    }
}

pub(crate) const ALLOCATED: &str = "allocated";
pub(crate) const LENT: &str = "lent";
pub(crate) const FREED: &str = "freed";
pub(crate) const READ: &str = "read";
pub(crate) const WRITTEN: &str = "written";
pub(crate) const LAUNCHED: &str = "launched";

/// An allocation, by its size and the line that made it.
pub(crate) struct AllocationName {
    /// What it is, such as `pinned allocation`.
    pub noun: &'static str,
    /// What a launcher's call has named it, which says more than the rest.
    pub title: Option<String>,
    pub len: usize,
    pub made: HostSite,
}

impl fmt::Display for AllocationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(title) = &self.title {
            return write!(f, "the buffer of {title}");
        }
        write!(f, "the {} of {} bytes", self.noun, self.len)?;
        match self.made.call.main_line() {
            Some(line) => write!(f, " from {line}"),
            None => Ok(()),
        }
    }
}

impl HostFinding {
    /// `bytes` are offsets in the allocation.
    pub(crate) fn race(
        name: &AllocationName,
        bytes: Range<u64>,
        later: HostSite,
        earlier: HostSite,
    ) -> Self {
        let Range { start, end } = bytes;
        let (summary, advice) = match (earlier.action, later.action) {
            (ALLOCATED, action) => (
                format!(
                    "{name} is {action} on another stream, which does not wait for the allocation"
                ),
                "record an event after the allocation, and make the other stream wait for it",
            ),
            (action, FREED) => (
                format!("{name} is freed while it may still be {action}"),
                "make the free wait for an event that is recorded after the last use, or free it on the stream that uses it",
            ),
            (first, second) => (
                format!(
                    "bytes {start}..{end} of {name} are {first} on one stream and {second} on another, and nothing orders the two"
                ),
                "record an event after the one, and make the other's stream wait for it",
            ),
        };
        Self {
            kind: FindingKind::Race,
            summary,
            sites: vec![later, earlier],
            advice: Some(advice),
        }
    }

    pub(crate) fn overrun(name: &AllocationName, offset: i64, len: u64, site: HostSite) -> Self {
        let side = if offset < 0 {
            "before its start"
        } else {
            "past its end"
        };
        let action = site.action;
        Self {
            kind: FindingKind::OutOfBounds,
            summary: format!(
                "{len} bytes are {action} from byte {offset} of {name}, which goes {side}"
            ),
            sites: vec![site, name.made.clone()],
            advice: None,
        }
    }

    /// The fault, if any, in a use of `bytes` by a launcher that was lent only `regions` of their allocation.
    pub(crate) fn against_loan<'a>(
        regions: impl Iterator<Item = &'a Region> + Clone,
        bytes: Range<u64>,
        site: &HostSite,
    ) -> Option<Self> {
        let end_of = |region: &Region| region.address + region.len as u64;
        // Neighbouring regions may cover the bytes between them.
        let covered_to = |must_be_writable: bool| {
            let mut reached = bytes.start;
            let holds =
                |region: &Region, address| (region.address..end_of(region)).contains(&address);
            let usable = regions
                .clone()
                .filter(|region| region.writable || !must_be_writable);
            while let Some(region) = usable.clone().find(|region| holds(region, reached)) {
                reached = end_of(region);
            }
            reached
        };
        let stray = covered_to(site.action == WRITTEN);
        let distance = |region: &&Region| {
            region
                .address
                .saturating_sub(stray)
                .max((stray + 1).saturating_sub(end_of(region)))
        };
        let region = regions
            .clone()
            .min_by_key(distance)
            .filter(|_| stray < bytes.end)?;
        let (kind, problem) = match distance(&region) {
            0 => (FindingKind::ReadOnlyWrite, "is read-only".to_owned()),
            _ if stray < region.address => {
                (FindingKind::OutOfBounds, "goes before its start".to_owned())
            }
            _ => (
                FindingKind::OutOfBounds,
                format!("goes past the end of its {} bytes", region.len),
            ),
        };
        let offset = bytes.start.wrapping_sub(region.address).cast_signed();
        Some(Self {
            kind,
            summary: format!(
                "{} bytes are {} from byte {offset} of {}, which {problem}",
                bytes.end - bytes.start,
                site.action,
                region.name
            ),
            sites: vec![site.clone()],
            advice: (kind == FindingKind::ReadOnlyWrite)
                .then_some("if the function is meant to write it, pass it as `&mut`"),
        })
    }

    /// A use of memory, or a free of it, after it has been freed.
    pub(crate) fn after_free(name: &AllocationName, site: HostSite, free: HostSite) -> Self {
        let (kind, summary) = match site.action {
            FREED => (FindingKind::InvalidCall, format!("{name} is freed twice")),
            action => (
                FindingKind::OutOfBounds,
                format!("{name} is {action} after it has been freed"),
            ),
        };
        Self {
            kind,
            summary,
            sites: vec![site, free],
            advice: None,
        }
    }

    pub(crate) fn free_inside(name: &AllocationName, offset: u64, site: HostSite) -> Self {
        Self {
            kind: FindingKind::InvalidCall,
            summary: format!(
                "{name} is freed by the address of its byte {offset}, not of its start"
            ),
            sites: vec![site, name.made.clone()],
            advice: None,
        }
    }

    /// A use or a free where the driver no longer knows the allocation, or the address was never in one.
    pub(crate) fn stray(address: u64, site: HostSite) -> Self {
        Self {
            kind: FindingKind::OutOfBounds,
            summary: format!(
                "address {address:#x} is {}, but is in no live allocation",
                site.action
            ),
            sites: vec![site],
            advice: None,
        }
    }

    pub(crate) fn no_opt_in(dynamic: usize, allowed: usize, sites: Vec<HostSite>) -> Self {
        Self {
            kind: FindingKind::InvalidCall,
            summary: format!(
                "a launch asks for {dynamic} bytes of dynamic shared memory, and its kernel may have {allowed}"
            ),
            advice: Some(if sites[0].call.function().starts_with("cuda") {
                "past 48 KiB in all, a kernel must opt in: set its cudaFuncAttributeMaxDynamicSharedMemorySize with cudaFuncSetAttribute"
            } else {
                "past 48 KiB in all, a kernel must opt in: set its CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES with cuFuncSetAttribute"
            }),
            sites,
        }
    }

    pub(crate) fn too_few_arguments(given: usize, needed: usize, site: HostSite) -> Self {
        Self {
            kind: FindingKind::InvalidCall,
            summary: format!(
                "a launch packs {given} bytes of arguments, and its kernel takes {needed}"
            ),
            sites: vec![site],
            advice: None,
        }
    }
}
