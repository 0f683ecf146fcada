//! Runs launches on every core, and copies.
#![allow(unsafe_code)]

use std::{ffi::c_void, io, ptr, sync::Arc};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use super::{
    block::{self, Fault},
    fiber::{Launch, Stacks},
    grid_barrier::GridBarrier,
    module::{LoadedKernel, VARIABLE_ACCESS},
};
use crate::{
    backend::{BoxCopy, Place, host::Executor},
    error::{Error, Result},
    os::lock,
    types::Grid,
};

/// Enough pieces of a launch that cores finish together, although blocks differ in cost.
const PIECES_PER_CORE: u64 = 32;

/// Every thread of a cooperative launch has a stack at once.
const MOST_COOPERATING_BLOCKS: usize = 8;

pub(super) struct Cores {
    /// Not the global pool, whose threads the program may have waiting for a kernel.
    pool: ThreadPool,
    stacks: &'static Stacks,
}

impl Cores {
    pub fn start() -> Result<Self> {
        let pool = ThreadPoolBuilder::new().thread_name(|_| "vkcuda-kernel".into()).build();
        let pool = pool.map_err(|error| Error::io("start the CPU back end's threads", io::Error::other(error)))?;
        Ok(Self { pool, stacks: Stacks::shared() })
    }

    pub fn multiprocessors(&self) -> u32 {
        self.pool.current_num_threads().min(MOST_COOPERATING_BLOCKS) as u32
    }

    fn run(&self, launch: &Launch<'_>, blocks: u64) -> Result<(), Fault> {
        let step = blocks.div_ceil(self.pool.current_num_threads() as u64 * PIECES_PER_CORE);
        let run = |piece: u64| block::run(launch, piece * step..blocks.min((piece + 1) * step), None);
        if blocks == 1 {
            run(0)
        } else {
            self.pool.install(|| (0..blocks.div_ceil(step)).into_par_iter().try_for_each(run))
        }
    }

    /// Gives each block a core of its own.
    fn run_together(&self, launch: &Launch<'_>, blocks: u64) -> Result<(), Fault> {
        let barrier = GridBarrier::new(blocks);
        let mut outcomes = self.pool.broadcast(|core| {
            let block = Some(core.index() as u64).filter(|&block| block < blocks)?;
            let outcome = block::run(launch, block..block + 1, Some(&barrier));
            Some((barrier.leave(), outcome))
        });
        // The block that ended first has the cause, if the others only missed it.
        outcomes.sort_by_key(|outcome| !matches!(outcome, Some((true, _))));
        outcomes.into_iter().flatten().try_for_each(|(_, outcome)| outcome)
    }
}

impl Executor for Arc<Cores> {
    unsafe fn launch(&mut self, kernel: u64, grid: &Grid, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: a kernel's raw value points into its module, which outlives the work.
        let kernel = unsafe { &*(kernel as *const LoadedKernel) };
        // SAFETY: the caller vouches for the kernel with these arguments.
        let launch = unsafe { Launch::new(kernel.run, *grid, arguments, self.stacks) };
        let run = if grid.is_cooperative { Cores::run_together } else { Cores::run };
        run(self, &launch, grid.block_count()).map_err(|fault| kernel.explain(fault))
    }

    unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let _alone = lock(&VARIABLE_ACCESS);
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Ok(())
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
