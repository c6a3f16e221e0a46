//! Loads a registered object's PTX at the first use of one of its kernels or variables.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use gputest_loops::source_text::find_symbols;
use gputest_sim::{Arch, Program};

use super::error::{INVALID_DEVICE_FUNCTION, INVALID_SYMBOL};
use super::registry::{self, ObjectId, Symbol, SymbolKind};
use crate::api::module;
use crate::call::{self, Call};
use crate::caller;
use crate::handle::Handle;
use crate::status::{NO_BINARY_FOR_GPU, Result};

/// Each context has its own copy of an object, and so does each card that tests ask for.
type Modules = HashMap<(ObjectId, Handle, Arch), Handle>;

/// It is locked only while the driver is.
static MODULES: LazyLock<Mutex<Modules>> = LazyLock::new(Mutex::default);

/// The driver's function for a kernel's stub on the host.
pub(super) fn function(stub: usize) -> Result<Handle> {
    let symbol = registry::symbol_at(stub).filter(|symbol| symbol.kind == SymbolKind::Kernel);
    let symbol = symbol.ok_or(INVALID_DEVICE_FUNCTION)?;
    call::with_driver(|call| {
        let module = module_of(call, &symbol)?;
        module::function(call, module, &symbol.name)
    })
}

/// The address and the size of the variable that has this shadow on the host.
pub(super) fn variable(shadow: usize) -> Result<(u64, usize)> {
    let symbol = registry::symbol_at(shadow).filter(|symbol| symbol.kind != SymbolKind::Kernel);
    let symbol = symbol.ok_or(INVALID_SYMBOL)?;
    call::with_driver(|call| {
        let module = module_of(call, &symbol)?;
        let id = call.modules[module].id;
        let variable = call.memory.device.variable(id, &symbol.name);
        variable.ok_or(INVALID_SYMBOL)
    })
}

fn module_of(call: &mut Call, symbol: &Symbol) -> Result<Handle> {
    let caller = caller::current();
    let key = (symbol.object, call.context()?, caller.arch());
    let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
    // A reset of the device leaves a stale handle.
    if let Some(&known) = modules.get(&key)
        && call.modules.get(known).is_ok()
    {
        return Ok(known);
    }
    let texts = caller.ptx_of(symbol.object.address);
    let texts = texts.ok_or(NO_BINARY_FOR_GPU)?;
    let ptx = choose(&texts, symbol, caller.arch()).map_err(|cause| {
        caller.announce(&format!("`{}` cannot be loaded: {cause}", symbol.name));
        NO_BINARY_FOR_GPU
    })?;
    let module = module::load(call, ptx.as_bytes(), &|_| ())?;
    modules.insert(key, module);
    Ok(module)
}

/// The PTX of a symbol's object, among that of other objects and other targets. It is the one whose
/// names differ least from those that were registered, for the newest target that the card runs.
fn choose<'a>(texts: &'a [Arc<str>], symbol: &Symbol, card: Arch) -> Result<&'a str, String> {
    if let [only] = texts {
        return Ok(only);
    }
    let symbols = registry::symbols_of(symbol.object.address);
    let registered: HashSet<_> = symbols.iter().map(|symbol| &*symbol.name).collect();
    let mut ranked = Vec::new();
    for text in texts {
        if find_symbols(text, &[&symbol.name]).is_empty() {
            continue;
        }
        let program = Program::parse(text).map_err(|error| error.to_string())?;
        let kernels: Vec<_> = program
            .kernels()
            .iter()
            .map(|kernel| &*kernel.name)
            .collect();
        let variables = program.variables().iter().map(|variable| &*variable.name);
        let names = variables.chain(kernels.iter().copied());
        let shared = names.filter(|name| registered.contains(name)).count();
        let target = program.target();
        let is_specific = target != target.card();
        let fit = (shared, std::cmp::Reverse(kernels.len()));
        ranked.push((
            (fit, target.runs_on(card), target.sm(), is_specific),
            &**text,
        ));
    }
    let best = ranked.iter().max_by_key(|(rank, _)| rank);
    let &(rank, ptx) = best.ok_or("no PTX of its library defines it")?;
    let is_a_rival = |&(other, text): &(_, &str)| other == rank && !code_of(text).eq(code_of(ptx));
    if ranked.iter().any(is_a_rival) {
        return Err(
            "two files define kernels of the same names and different code, so rename one".into(),
        );
    }
    Ok(ptx)
}

/// The lines of PTX that do not depend on the file that it was compiled from.
fn code_of(ptx: &str) -> impl Iterator<Item = &str> {
    let is_about_the_file = |line: &str| {
        ["//", ".loc\t", ".loc ", ".file"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    ptx.lines()
        .map(str::trim)
        .filter(move |line| !is_about_the_file(line))
}
