//! The modifiers that many memory instructions share: operator, vector width, order, scope and cache hints.

use crate::ir::AtomicOperator;
use crate::memory_model::{Caching, MemoryOrder, Scope, Semantics, Strength};
use crate::syntax::{Instruction, Modifiers};

pub(super) const OPERATORS: &[(&str, AtomicOperator)] = &[
    ("cas", AtomicOperator::CompareAndSwap),
    ("exch", AtomicOperator::Exchange),
    ("add", AtomicOperator::Add),
    ("min", AtomicOperator::Min),
    ("max", AtomicOperator::Max),
    ("inc", AtomicOperator::Increment),
    ("dec", AtomicOperator::Decrement),
    ("and", AtomicOperator::And),
    ("or", AtomicOperator::Or),
    ("xor", AtomicOperator::Xor),
];

const CACHE_HINTS: &[&str] = &[
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "nc",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::evict_normal",
    "L2::evict_unchanged",
    "L2::evict_first",
    "L2::evict_last",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

/// Takes the modifiers that say whether a load may find an old value in a cache.
pub(super) fn caching(opcode: &str, modifiers: &mut Modifiers<'_>) -> Caching {
    if modifiers.flag("nc") || opcode == "ldu" {
        Caching::NonCoherent
    } else if modifiers.one_of(&["cg", "cv"]).is_some() {
        Caching::Bypassed
    } else {
        Caching::Cached
    }
}

/// Takes the cache hints, which change no value, and returns the instruction without its cache
/// policy operand.
#[inline(never)]
pub(super) fn without_hints<'s>(
    instruction: &Instruction<'s>,
    modifiers: &mut Modifiers<'s>,
) -> Instruction<'s> {
    modifiers.ignore(CACHE_HINTS);
    let policies = usize::from(modifiers.flag("L2::cache_hint"));
    let kept = instruction.operands.len().saturating_sub(policies);
    Instruction {
        operands: &instruction.operands[..kept],
        ..*instruction
    }
}

/// Takes `.v2`, `.v4` or `.v8`. A scalar has a width of 1.
#[inline(never)]
pub(super) fn vector_width(modifiers: &mut Modifiers<'_>) -> usize {
    let widths = [("v2", 2), ("v4", 4), ("v8", 8)];
    modifiers.choice(&widths).unwrap_or(1)
}

#[inline(never)]
pub(super) fn scope(modifiers: &mut Modifiers<'_>) -> Option<Scope> {
    modifiers.choice(&[
        ("cta", Scope::Block),
        ("cluster", Scope::Cluster),
        ("gpu", Scope::Device),
        ("gl", Scope::Device),
        ("sys", Scope::Device),
    ])
}

#[inline(never)]
pub(super) fn memory_order(modifiers: &mut Modifiers<'_>) -> Option<MemoryOrder> {
    modifiers.choice(&[
        ("relaxed", MemoryOrder::Relaxed),
        ("acquire", MemoryOrder::Acquire),
        ("release", MemoryOrder::Release),
        ("acq_rel", MemoryOrder::AcquireRelease),
    ])
}

/// Takes the semantics of `ld` or `st`, which are weak by default.
pub(super) fn load_store_semantics(modifiers: &mut Modifiers<'_>) -> Semantics {
    if modifiers.flag("volatile") {
        return Semantics {
            strength: Strength::Volatile,
            ..Semantics::WEAK
        };
    }
    let Some(order) = memory_order(modifiers) else {
        modifiers.flag("weak");
        return Semantics::WEAK;
    };
    strong_semantics(modifiers, order)
}

/// Takes the semantics of `atom` or `red`, which are relaxed by default.
pub(super) fn atomic_semantics(modifiers: &mut Modifiers<'_>) -> Semantics {
    let order = memory_order(modifiers).unwrap_or(MemoryOrder::Relaxed);
    strong_semantics(modifiers, order)
}

fn strong_semantics(modifiers: &mut Modifiers<'_>, order: MemoryOrder) -> Semantics {
    modifiers.flag("mmio");
    Semantics {
        strength: Strength::Atomic(scope(modifiers).unwrap_or(Scope::Device)),
        order,
        ..Semantics::WEAK
    }
}
