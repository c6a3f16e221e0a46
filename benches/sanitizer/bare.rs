//! Each launch as a plain CUDA program makes it, since guard bands and poison would hide faults from
//! the sanitizer.

use std::error::Error;
use std::ffi::{CString, c_void};
use std::ptr::{from_ref, null_mut};

use cudarc::driver::sys::{self, CUdeviceptr, CUtensorMap};
use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg, result};
use cudarc::nvrtc::Ptx;
use gputest::prelude::*;

use crate::cases::{Case, LEN, WORK};
use crate::pipeline::{BLOCKS, DEPTH, PATIENCE, RAGGED, SIDE, Size, THREADS};

pub fn run_case(case: &Case, faulty: bool) -> Result<(), Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    let ptx = Ptx::from_src(Gpu::new().compile(case.source(faulty)).ptx());
    let (stream, kernel) = (
        context.default_stream(),
        context.load_module(ptx)?.load_function(case.kernel)?,
    );
    let mut values = vec![0; if case.views { LEN } else { case.len }];
    let (grid_dim, block_dim) = ((case.blocks, 1, 1), (case.threads, 1, 1));
    let config = LaunchConfig {
        grid_dim,
        block_dim,
        shared_mem_bytes: case.shared_bytes,
    };
    // SAFETY: each copy is within its allocation, and the kernel, faulty or not, has only device
    // addresses.
    unsafe {
        let (x, out, work) = (
            result::malloc_sync(4 * LEN)?,
            result::malloc_sync(4 * values.len())?,
            result::malloc_sync(4 * WORK)?,
        );
        result::memcpy_htod_sync(x, &(0..).take(LEN).collect::<Vec<i32>>())?;
        result::memset_d8_sync(work, 0, 4 * WORK)?;
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(&x).arg(&out).arg(&work);
        if case.cooperative {
            launch.launch_cooperative(config)
        } else {
            launch.launch(config)
        }?;
        result::memcpy_dtoh_sync::<i32>(&mut values[..case.len], out)?;
    }
    Ok(())
}

pub fn run_pipeline(source: Source) -> Result<(), Box<dyn Error>> {
    let _context = CudaContext::new(0)?;
    let ptx = CString::new(
        Gpu::new()
            .compile(source.define("PATIENCE", PATIENCE))
            .ptx(),
    )?;
    let Size { m, n, k } = RAGGED;
    // SAFETY: each copy is within its allocation, and each kernel gets the arguments that it declares.
    unsafe {
        let module = result::module::load_data(ptx.as_ptr().cast())?;
        let wide = result::malloc_sync(4 * m * k)?;
        let a = result::malloc_sync(2 * m * k)?;
        let b = result::malloc_sync(2 * n * k)?;
        let c = result::malloc_sync(4 * m * n)?;
        result::memcpy_htod_sync(wide, &vec![1.0f32; m * k])?;
        result::memcpy_htod_sync(b, &vec![f16::ONE; n * k])?;
        let a_map = encode::<f16>(a, [k, m], [DEPTH, SIDE])?;
        let b_map = encode::<f16>(b, [k, n], [DEPTH, SIDE / BLOCKS])?;
        let c_map = encode::<f32>(c, [n, m], [SIDE, SIDE])?;
        let sizes = [m * k, n, k].map(|size| size as i32);

        let narrow = result::module::get_function(module, c"narrow".into())?;
        let mut arguments = [argument(&wide), argument(&a), argument(&sizes[0])];
        launch(narrow, (m * k).div_ceil(THREADS), &mut [], &mut arguments)?;

        let mut attributes: [sys::CUlaunchAttribute; 2] = std::mem::zeroed();
        let [cluster, dependent] = &mut attributes;
        cluster.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        let shape = &mut cluster.value.clusterDim;
        [shape.x, shape.y, shape.z] = [BLOCKS as u32, 1, 1];
        dependent.id =
            sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        dependent.value.programmaticStreamSerializationAllowed = 1;
        let product = result::module::get_function(module, c"product".into())?;
        let mut arguments = [
            argument(&a_map),
            argument(&b_map),
            argument(&c_map),
            argument(&sizes[1]),
            argument(&sizes[2]),
        ];
        launch(product, RAGGED.blocks(), &mut attributes, &mut arguments)?;
        // The result is not read back, since initcheck takes what a bulk store wrote for unwritten.
        result::ctx::synchronize()?;
    }
    Ok(())
}

fn argument<T>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

/// The pipeline's map of a matrix: of f16 factors with a swizzle, or of the f32 result without.
fn encode<T>(
    matrix: CUdeviceptr,
    sizes: [usize; 2],
    tile: [usize; 2],
) -> Result<CUtensorMap, DriverError> {
    use sys::{CUtensorMapDataType::*, CUtensorMapSwizzle::*};
    let (data_type, swizzle) = match size_of::<T>() {
        2 => (CU_TENSOR_MAP_DATA_TYPE_FLOAT16, CU_TENSOR_MAP_SWIZZLE_64B),
        _ => (CU_TENSOR_MAP_DATA_TYPE_FLOAT32, CU_TENSOR_MAP_SWIZZLE_NONE),
    };
    // SAFETY: a map is plain bytes, and each list is as long as a rank of 2 requires.
    unsafe {
        let mut map = std::mem::zeroed();
        sys::cuTensorMapEncodeTiled(
            &mut map,
            data_type,
            2,
            matrix as *mut c_void,
            sizes.map(|size| size as u64).as_ptr(),
            &((sizes[0] * size_of::<T>()) as u64),
            tile.map(|size| size as u32).as_ptr(),
            [1, 1].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        .result()?;
        Ok(map)
    }
}

/// # Safety
///
/// `arguments` must point to those of `kernel`.
unsafe fn launch(
    kernel: sys::CUfunction,
    blocks: usize,
    attributes: &mut [sys::CUlaunchAttribute],
    arguments: &mut [*mut c_void],
) -> Result<(), DriverError> {
    let config = sys::CUlaunchConfig {
        gridDimX: blocks as u32,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: THREADS as u32,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: 0,
        hStream: null_mut(),
        attrs: attributes.as_mut_ptr(),
        numAttrs: attributes.len() as u32,
    };
    // SAFETY: the caller vouches for the arguments.
    unsafe { sys::cuLaunchKernelEx(&config, kernel, arguments.as_mut_ptr(), null_mut()) }.result()
}
