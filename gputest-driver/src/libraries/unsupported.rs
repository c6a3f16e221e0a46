//! A function for each name that the simulator does not serve, which says its name and fails.

use std::sync::{Mutex, PoisonError};

use crate::api::{cublas, curand};
use crate::caller;
use crate::status::{NOT_SUPPORTED, Status};

const COLUMNS: usize = 32;

/// The names, in the order of [`FUNCTIONS`].
static NAMES: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

macro_rules! numbered {
    ($($number:literal)*) => {
        const fn row<const ROW: usize>() -> [extern "C" fn() -> Status; COLUMNS] {
            [$(refuse::<ROW, $number>),*]
        }

        /// A C function cannot tell by which name it was called, so each name needs one of its own.
        static FUNCTIONS: [[extern "C" fn() -> Status; COLUMNS]; COLUMNS] = [$(row::<$number>()),*];
    };
}

numbered!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

extern "C" fn refuse<const ROW: usize, const COLUMN: usize>() -> Status {
    refuse_by_index(ROW * COLUMNS + COLUMN)
}

#[inline(never)]
fn refuse_by_index(index: usize) -> Status {
    let name = NAMES.lock().unwrap_or_else(PoisonError::into_inner)[index];
    // NVRTC asks for this private table whenever there is a driver, and does without it.
    if name != "cuGetExportTable" {
        caller::current().announce(&format!("the simulator does not support `{name}`"));
    }
    match name {
        _ if name.starts_with("cublas") => cublas::NOT_SUPPORTED,
        _ if name.starts_with("curand") => curand::TYPE_ERROR,
        _ => NOT_SUPPORTED,
    }
}

/// The address of a function that refuses under this name.
pub(super) fn function(name: &'static str) -> usize {
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.push(name);
    FUNCTIONS.as_flattened()[names.len() - 1] as usize
}
