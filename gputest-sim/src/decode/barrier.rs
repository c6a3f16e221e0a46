//! The barriers of a block and of a cluster, and memory fences.

use super::builder::Builder;
use super::collective::warp_barrier;
use super::qualifiers::{memory_order, scope};
use crate::error::Result;
use crate::ir::{Barrier, BarrierReduction, OpKind, Reduction};
use crate::memory_model::{MemoryOrder, Proxy};
use crate::syntax::{Instruction, Modifiers, Space, Type};

const REDUCTIONS: &[(&str, Reduction)] = &[
    ("popc", Reduction::Count),
    ("and", Reduction::All),
    ("or", Reduction::Any),
];

const PROXIES: &[&str] = &["alias", "async", "async::generic", "tensormap::generic"];

/// Decodes `bar` and `barrier`.
pub(super) fn barrier<'s>(
    builder: &mut Builder<'s>,
    instruction: &Instruction<'s>,
    modifiers: &mut Modifiers<'s>,
) -> Result<()> {
    if modifiers.flag("warp") && modifiers.flag("sync") {
        return warp_barrier(builder, instruction);
    }
    if modifiers.flag("cluster") {
        return cluster_barrier(builder, instruction, modifiers);
    }
    modifiers.flag("cta");
    let aligned = modifiers.flag("aligned") || instruction.opcode() == "bar";
    let action = modifiers.one_of(&["sync", "arrive", "red"]);
    let action = action.ok_or_else(|| instruction.unsupported())?;
    let (reduction, operands) = match instruction.operands {
        [result, operands @ .., predicate] if action == "red" => {
            let kind = modifiers.choice(REDUCTIONS);
            let reduction = BarrierReduction {
                kind: kind.ok_or_else(|| instruction.unsupported())?,
                result: builder.destination_row(result, modifiers.ty()?)?,
                predicate: builder.source_row(predicate, Type::Pred)?,
            };
            (Some(reduction), operands)
        }
        operands => (None, operands),
    };
    let threads = match operands {
        [_] if action == "sync" || reduction.is_some() => None,
        [_, threads] => Some(builder.source_row(threads, Type::U32)?),
        _ => return Err(instruction.wrong_operand_count()),
    };
    let id = builder.source_row(&operands[0], Type::U32)?;
    builder.emit(OpKind::Barrier(Barrier {
        id,
        threads,
        waits: action != "arrive",
        aligned,
        reduction,
    }));
    Ok(())
}

fn cluster_barrier<'s>(
    builder: &mut Builder<'s>,
    instruction: &Instruction<'s>,
    modifiers: &mut Modifiers<'s>,
) -> Result<()> {
    modifiers.flag("aligned");
    let is_relaxed = memory_order(modifiers) == Some(MemoryOrder::Relaxed);
    builder.emit(match modifiers.one_of(&["arrive", "wait"]) {
        Some("arrive") => OpKind::ClusterArrive { is_relaxed },
        Some(_) => OpKind::ClusterWait,
        None => return Err(instruction.unsupported()),
    });
    instruction.expect_operands(0)
}

/// Decodes `fence` and `membar`.
pub(super) fn fence<'s>(
    builder: &mut Builder<'s>,
    instruction: &Instruction<'s>,
    modifiers: &mut Modifiers<'s>,
) -> Result<()> {
    // A fence that is restricted to some accesses is taken to order them all.
    modifiers.ignore(&[
        "sc",
        "mbarrier_init",
        "sync_restrict::shared::cta",
        "sync_restrict::shared::cluster",
    ]);
    if modifiers.flag("proxy") {
        let proxies: &[Proxy] = match (modifiers.one_of(PROXIES), modifiers.space()) {
            // The simulator gives no memory two addresses.
            (Some("alias"), _) => &[],
            (Some("async"), Space::Generic) => &[Proxy::AsyncShared, Proxy::AsyncGlobal],
            (Some("async"), Space::Global) => &[Proxy::AsyncGlobal],
            (Some("async" | "async::generic"), _) => &[Proxy::AsyncShared],
            (Some(_), _) if modifiers.contains("acquire") => &[Proxy::TensorMap],
            (Some(_), _) => &[],
            (None, _) => return Err(instruction.unsupported()),
        };
        // A fence in one direction also acquires or releases, as any other does.
        if let Some((order, scope)) = memory_order(modifiers).zip(scope(modifiers)) {
            builder.emit(OpKind::Fence { scope, order });
        }
        for &proxy in proxies {
            builder.emit(OpKind::ProxyFence(proxy));
        }
        return Ok(());
    }
    let order = memory_order(modifiers).unwrap_or(MemoryOrder::AcquireRelease);
    let scope = scope(modifiers).ok_or_else(|| instruction.malformed("needs a scope"))?;
    builder.emit(OpKind::Fence { scope, order });
    Ok(())
}
