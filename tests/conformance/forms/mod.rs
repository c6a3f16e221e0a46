//! Every form that the suite tries, by family.

mod cluster;
mod matrix;
mod memory;
mod scalar;
mod warp;
mod warpgroup;

use crate::form::Form;

/// Forms that share a module, and a file of the record.
#[derive(Clone, Copy)]
pub struct Family {
    pub name: &'static str,
    pub forms: fn() -> Vec<Form>,
}

macro_rules! families {
    ($($module:ident::$name:ident),*) => {
        pub const FAMILIES: &[Family] = &[$(Family { name: stringify!($name), forms: $module::$name }),*];

        /// A test for each family.
        mod replay {
            $(
                #[gputest::gpu_test(min_sm = 90)]
                fn $name() {
                    crate::replay(super::Family { name: stringify!($name), forms: super::$module::$name });
                }
            )*
        }
    };
}

families!(
    scalar::integer,
    scalar::logic,
    scalar::float,
    scalar::half,
    scalar::approximate,
    scalar::compare,
    scalar::convert,
    scalar::video,
    warp::warp,
    memory::atomic,
    memory::transfer,
    matrix::mma,
    matrix::wmma,
    matrix::sparse,
    warpgroup::wgmma,
    warpgroup::descriptor,
    cluster::cluster
);
