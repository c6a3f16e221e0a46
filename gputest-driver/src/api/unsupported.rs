//! A function for each name that the simulator does not serve, which says its name and fails.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::{cublas, curand};
use crate::caller;
use crate::runtime_call::set_last_error;
use crate::status::{NOT_SUPPORTED, Status};

const COLUMNS: usize = 36;

/// Each name's place in [`FUNCTIONS`].
static NAMES: Mutex<BTreeMap<&'static str, usize>> = Mutex::new(BTreeMap::new());

macro_rules! numbered {
    ($($number:literal)*) => {
        const fn row<const ROW: usize>() -> [extern "C" fn() -> Status; COLUMNS] {
            [$(refuse::<ROW, $number>),*]
        }

        /// A C function cannot tell by which name it was called, so each name needs one of its own.
        static FUNCTIONS: [[extern "C" fn() -> Status; COLUMNS]; COLUMNS] = [$(row::<$number>()),*];
    };
}

numbered!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35);

extern "C" fn refuse<const ROW: usize, const COLUMN: usize>() -> Status {
    refuse_by_index(ROW * COLUMNS + COLUMN)
}

#[inline(never)]
fn refuse_by_index(index: usize) -> Status {
    let names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let entry = names.iter().find(|&(_, &place)| place == index);
    let name = entry.map_or("", |(name, _)| *name);
    drop(names);
    // NVRTC asks for this private table whenever there is a driver, and does without it.
    if name != "cuGetExportTable" {
        announce(name);
    }
    match name {
        _ if name.starts_with("cublas") => cublas::NOT_SUPPORTED,
        _ if name.starts_with("curand") => curand::TYPE_ERROR,
        _ if name.starts_with("cuda") => set_last_error(NOT_SUPPORTED),
        _ => NOT_SUPPORTED,
    }
}

pub(super) fn announce(name: &str) {
    caller::current().announce(&format!("the simulator does not support `{name}`"));
}

/// The address of a function that refuses under this name.
/// A function's forms for the per-thread default stream refuse under its plain name.
pub(crate) fn function(name: &'static str) -> usize {
    let name = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let count = names.len();
    FUNCTIONS.as_flattened()[*names.entry(name).or_insert(count)] as usize
}
