//! Special registers, such as `%tid.x` and `%clock`.

use super::builder::Builder;
use crate::error::{Error, Result};
use crate::ir::{Input, OpKind, Reg};
use crate::limits::{self, RESERVED_SHARED_BYTES};

/// The value of `%nwarpid`.
const WARPS_PER_MULTIPROCESSOR: u32 = 64;
/// The number of registers from `%envreg0` on.
const ENVIRONMENT_REGISTERS: u8 = 32;
/// The starts of the names of the registers that the simulator lacks.
const UNSUPPORTED: &[&str] = &["%pm", "%current_graph"];

/// The special registers that never change.
fn input(name: &str) -> Option<Input> {
    if let [vector @ .., b'.', member @ b'x'..=b'z'] = name.as_bytes() {
        let axis = usize::from(member - b'x');
        return Some(match &name[..vector.len()] {
            "%tid" => Input::ThreadIndex(axis),
            "%ntid" => Input::BlockSize(axis),
            "%ctaid" => Input::BlockIndex(axis),
            "%nctaid" => Input::GridSize(axis),
            "%clusterid" => Input::ClusterIndex(axis),
            "%nclusterid" => Input::GridClusters(axis),
            "%cluster_ctaid" => Input::IndexInCluster(axis),
            "%cluster_nctaid" => Input::ClusterSize(axis),
            _ => return None,
        });
    }
    if let Some(relation @ ("lt" | "le" | "eq" | "ge" | "gt")) = name.strip_prefix("%lanemask_") {
        return Some(Input::LaneMask {
            below: matches!(relation, "lt" | "le"),
            at: matches!(relation, "le" | "eq" | "ge"),
            above: matches!(relation, "ge" | "gt"),
        });
    }
    Some(match name {
        "%laneid" => Input::Lane,
        "%warpid" => Input::Warp,
        "%nwarpid" => Input::Constant(WARPS_PER_MULTIPROCESSOR),
        "%smid" => Input::Multiprocessor,
        "%nsmid" => Input::Constant(limits::MULTIPROCESSORS),
        "%gridid" => Input::Constant(1),
        "%cluster_ctarank" => Input::Rank,
        "%cluster_nctarank" => Input::ClusterBlocks,
        "%is_explicit_cluster" => Input::HasExplicitCluster,
        "%dynamic_smem_size" => Input::DynamicSharedBytes,
        "%total_smem_size" => Input::TotalSharedBytes,
        "%aggr_smem_size" => Input::AggregateSharedBytes,
        "%envreg1" => Input::Workspace { high: true },
        "%envreg2" => Input::Workspace { high: false },
        _ if name.strip_prefix("%envreg")?.parse::<u8>().ok()? < ENVIRONMENT_REGISTERS => {
            Input::Constant(0)
        }
        _ => return None,
    })
}

/// The low and the high word of a special register, or `None` if there is none of that name.
pub(super) fn special_register(builder: &mut Builder<'_>, name: &str) -> Result<Option<[Reg; 2]>> {
    let zero = builder.constant(0);
    if let Some(input) = input(name) {
        return Ok(Some([builder.linker.input(input), zero]));
    }
    if let Some(part) = name.strip_prefix("%reserved_smem_offset_") {
        let offset = match part {
            "begin" | "0" => 0,
            "1" => RESERVED_SHARED_BYTES / 2,
            "end" | "cap" => RESERVED_SHARED_BYTES,
            _ => return Ok(None),
        };
        let address = Input::SharedAddress {
            variable: builder.linker.reserved_shared()?,
            offset: offset as i32,
        };
        return Ok(Some([builder.linker.input(address), zero]));
    }
    if UNSUPPORTED.iter().any(|stem| name.starts_with(stem)) {
        return Err(Error::unsupported(format!(
            "the simulator does not support the register `{name}`"
        )));
    }
    let is_high_word = match name {
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => false,
        "%clock_hi" | "%globaltimer_hi" => true,
        _ => return Ok(None),
    };
    let time = builder.frame.temporary()?;
    builder.emit(OpKind::Clock(time));
    Ok(Some(if is_high_word {
        [time.plus(1), zero]
    } else {
        [time, time.plus(1)]
    }))
}
