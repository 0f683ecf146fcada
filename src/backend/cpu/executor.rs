//! Runs launches on every core, and copies.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr, sync::Arc};

use rayon::{ThreadPool, prelude::*};

use super::kernel::{Launch, LoadedKernel};
use crate::{
    backend::{BoxCopy, Place, host::Executor},
    error::{Error, Result},
    types::Grid,
};

/// Enough pieces of a launch that cores finish together, although blocks differ in cost.
const PIECES_PER_CORE: u64 = 32;

pub(super) struct Cores(pub Arc<ThreadPool>);

impl Executor for Cores {
    unsafe fn launch(&mut self, kernel: u64, grid: &Grid, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: a kernel's raw value points into its module, which outlives the work.
        let kernel = unsafe { &*(kernel as *const LoadedKernel) };
        let launch = Launch::new(grid, arguments);
        let blocks: u64 = grid.blocks.iter().map(|&side| u64::from(side)).product();
        let step = blocks.div_ceil(self.0.current_num_threads() as u64 * PIECES_PER_CORE);
        // SAFETY: the caller vouches for the kernel with these arguments, and each block runs once.
        let run = |piece: u64| unsafe { kernel.run(&launch, piece * step, step.min(blocks - piece * step)) };
        if blocks == 1 {
            run(0)
        } else {
            self.0.install(|| (0..blocks.div_ceil(step)).into_par_iter().try_for_each(run))
        }
    }

    unsafe fn copy(&mut self, copy: &BoxCopy) -> Result<()> {
        let row = |(place, [x, y, z]): (Place, [u64; 3]), row: u64, slice: u64| match place {
            Place::Pitched { address, row_pitch, slice_pitch } => {
                Ok((address + (z + slice) * slice_pitch + (y + row) * row_pitch + x * copy.block_bytes) as *mut u8)
            }
            Place::Array(_) => Err(Error::unsupported("the CPU back end cannot copy a CUDA array")),
        };
        let [width, height, depth] = copy.extent;
        for z in 0..depth {
            for y in 0..height {
                // SAFETY: the caller promises that both boxes lie in live memory.
                unsafe { ptr::copy(row(copy.from, y, z)?, row(copy.to, y, z)?, (width * copy.block_bytes) as usize) };
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
