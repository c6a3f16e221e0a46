//! The epilogue of a matrix product, after Composable Kernel's: one typed suite over 18
//! configurations, and 9 more for Hopper.

mod configurations;
mod hopper;
mod rejects;

use std::marker::PhantomData;

use gputest::prelude::*;

const SIDE: usize = 128;
const THREADS: usize = 128;

pub trait Config: CudaType {
    type Out: Element;

    fn launch(gpu: &Gpu, inputs: &Inputs, out: &mut Buffer<Self::Out>);
}

pub struct Inputs {
    tile: Buffer<f32>,
    scales: Scales,
    rows: Option<Buffer<f32>>,
    columns: Option<Buffer<f32>>,
}

impl Inputs {
    fn by_scalars(gpu: &Gpu, tile: &[f32], scales: Scales) -> Self {
        Self {
            tile: gpu.upload(tile),
            scales,
            rows: None,
            columns: None,
        }
    }

    fn output<C: Config>(&self, gpu: &Gpu) -> Buffer<C::Out> {
        let mut out = gpu.output(SIDE * SIDE);
        C::launch(gpu, self, &mut out);
        out
    }
}

/// Four warps in `ROWS` × `COLUMNS`, over instruction tiles of `MMA` × `MMA`.
pub struct Tile<Out, const ROWS: usize, const COLUMNS: usize, const MMA: usize>(PhantomData<Out>);

impl<Out: Element, const ROWS: usize, const COLUMNS: usize, const MMA: usize> Config
    for Tile<Out, ROWS, COLUMNS, MMA>
{
    type Out = Out;

    fn launch(gpu: &Gpu, inputs: &Inputs, out: &mut Buffer<Out>) {
        launch!(gpu.compile("kernels/epilogue.cu"), epilogue<Self><<<1, THREADS>>>(
            &inputs.tile, out, inputs.scales, inputs.rows.as_ref(), inputs.columns.as_ref(),
        ));
    }
}

impl<Out: CudaType, const ROWS: usize, const COLUMNS: usize, const MMA: usize> CudaType
    for Tile<Out, ROWS, COLUMNS, MMA>
{
    fn cuda_name() -> String {
        format!("Tile<{}, {ROWS}, {COLUMNS}, {MMA}>", Out::cuda_name())
    }
}

#[derive(Clone, Copy, DeviceValue)]
#[repr(C)]
struct Scales {
    first: f32,
    second: f32,
}

const UNSCALED: Scales = Scales {
    first: 1.0,
    second: 1.0,
};

/// Consecutive normal f16 values, so that no two are equal.
fn consecutive() -> Vec<f32> {
    (0x0400..)
        .take(SIDE * SIDE)
        .map(|bits| f16::from_bits(bits).to_f32())
        .collect()
}

/// For each digit of an element's index, a tile of that digit, in the largest base whose digits
/// `Out` holds exactly.
fn digits<Out: Element>() -> impl Iterator<Item = Vec<f32>> {
    let base = (2.0 / Out::EPS) as usize;
    let places = (0..)
        .map(move |power| base.pow(power))
        .take_while(|&place| place < SIDE * SIDE);
    places.map(move |place| {
        (0..SIDE * SIDE)
            .map(|index| (index / place % base) as f32)
            .collect()
    })
}

fn rounded<Out: Element>(tile: &[f32]) -> Vec<Out> {
    tile.iter()
        .map(|&value| Out::round_from(value.into()))
        .collect()
}

fn by_scalars<C: Config>(gpu: &Gpu, tile: &[f32], scales: Scales) -> Buffer<C::Out> {
    Inputs::by_scalars(gpu, tile, scales).output::<C>(gpu)
}

fn by_vectors<C: Config>(gpu: &Gpu, tile: &[f32], rows: &[f32], columns: &[f32]) -> Buffer<C::Out> {
    let inputs = Inputs {
        rows: Some(gpu.upload(rows)),
        columns: Some(gpu.upload(columns)),
        ..Inputs::by_scalars(gpu, tile, UNSCALED)
    };
    inputs.output::<C>(gpu)
}

fn scaled(tile: &[f32], rows: &[f32], columns: &[f32]) -> Vec<f64> {
    let scale = |index: usize| f64::from(rows[index / SIDE]) * f64::from(columns[index % SIDE]);
    tile.iter()
        .enumerate()
        .map(|(index, &value)| f64::from(value) * scale(index))
        .collect()
}

/// Options hold for all the types of a suite, so the types that need sm_90 have a copy of their own.
macro_rules! define_suite {
    ($name:ident($($option:tt)*)) => {
        #[typed_suite]
        pub mod $name {
            use super::*;

            #[gpu_test($($option)*)]
            fn each_value_is_rounded_and_arrives_in_its_place<C: Config>(gpu: &Gpu) {
                let tile = consecutive();
                unit_check!(
                    by_scalars::<C>(gpu, &tile, UNSCALED),
                    rounded::<C::Out>(&tile),
                    shape = [SIDE, SIDE]
                );
            }

            #[gpu_test($($option)*)]
            fn each_digit_of_an_index_arrives_in_its_place<C: Config>(gpu: &Gpu) {
                for (digit, tile) in digits::<C::Out>().enumerate() {
                    let out = by_scalars::<C>(gpu, &tile, UNSCALED);
                    unit_check!(
                        out,
                        rounded::<C::Out>(&tile),
                        shape = [SIDE, SIDE],
                        "digit {digit}"
                    );
                }
            }

            #[gpu_test($($option)*)]
            fn two_scalars_scale_the_tile<C: Config>(gpu: &Gpu) {
                let tile: Vec<f32> = gpu.rng().uniform(SIDE * SIDE, -4.0..4.0);
                let out = by_scalars::<C>(
                    gpu,
                    &tile,
                    Scales {
                        first: 0.75,
                        second: -3.0,
                    },
                );
                unit_check!(
                    out,
                    scaled(&tile, &[0.75; SIDE], &[-3.0; SIDE]),
                    shape = [SIDE, SIDE]
                );
            }

            #[gpu_test($($option)*)]
            fn two_vectors_scale_its_rows_and_columns<C: Config>(gpu: &Gpu) {
                let tile: Vec<f32> = gpu.rng().uniform(SIDE * SIDE, -4.0..4.0);
                let rows = gpu.rng().uniform(SIDE, 0.25..4.0);
                let columns = gpu.rng().uniform(SIDE, 0.25..4.0);
                let out = by_vectors::<C>(gpu, &tile, &rows, &columns);
                unit_check!(out, scaled(&tile, &rows, &columns), shape = [SIDE, SIDE]);
            }
        }
    };
}

define_suite!(suite());
define_suite!(suite_for_hopper(min_sm = 90, deny(warnings)));
