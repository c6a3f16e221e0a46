//! Three arrangements of warps and two instruction tiles, for each type of output.

use gputest::prelude::*;

use super::{Tile, suite};

macro_rules! every_layout {
    ($prefix:ident, $out:ty) => {
        instantiate_suite!(
            $prefix,
            suite,
            [
                Tile<$out, 2, 2, 16>, Tile<$out, 1, 4, 16>, Tile<$out, 4, 1, 16>,
                Tile<$out, 2, 2, 32>, Tile<$out, 1, 4, 32>, Tile<$out, 4, 1, 32>,
            ]
        );
    };
}

every_layout!(half, f16);
every_layout!(bfloat, bf16);
every_layout!(fp8, f8e4m3);
