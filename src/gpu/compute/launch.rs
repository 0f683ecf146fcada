//! Checks and launches kernels.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr};

use super::{Argument, Arguments, Scope, StreamId, arguments::sealed::Arguments as _};
use crate::{
    backend::{Kernel, Limits},
    error::{Error, ErrorKind, Result},
    gpu::{Entry, Function, Image},
    sync::Activity,
    types::Grid,
};

/// Up to this many arguments are passed without allocating.
const INLINE_ARGUMENTS: usize = 32;

impl Scope {
    /// Enqueues a kernel. The grid, and the number and sizes of the arguments, are checked against it first.
    ///
    /// # Safety
    /// The arguments have the kernel's parameter types, and with them and this grid the kernel has no undefined
    /// behaviour: it stays within its buffers, and touches no shared resource that this scope has not taken.
    pub unsafe fn launch(&self, function: &Function, grid: Grid, arguments: impl Arguments) -> Result<()> {
        function.check_context(&self.context)?;
        // SAFETY: the caller's promise; and a module is retired until its launches have run.
        arguments.with_kernel_values(|arguments| unsafe { self.launch_entry(&function.entry, grid, arguments) })
    }

    /// Takes `image`, and makes each of its mip levels from the one above. A texel is the mean of the area that it
    /// covers, in linear light, so odd sizes lose no row or column. The first call compiles the kernel.
    pub fn generate_mips(&self, image: &Image) -> Result<()> {
        let (desc, format) = (image.desc(), image.desc().format());
        if format.is_integer() || format.is_compressed() {
            return Err(Error::unsupported(format!("{format} texels cannot be averaged into mip levels"))
                .with_remedy("write each level yourself"));
        }
        let image = self.image(image)?;
        for level in 1..desc.levels() {
            let kernel = self.context.health.note(self.context.mip_kernel())?;
            let (from, to) = (desc.level_extent(level - 1), desc.level_extent(level));
            let arguments = (image.surface(level - 1)?, image.surface(level)?, desc.shape(), format, from, to);
            // SAFETY: these are the kernel's parameters, it checks its bounds, and it lives as long as the context.
            arguments.with_kernel_values(|all| unsafe { self.launch_entry(&kernel.entry, Grid::cover_3d(to), all) })?;
        }
        Ok(())
    }

    /// # Safety
    /// As [`Scope::launch`], and `entry`'s module outlives the work.
    unsafe fn launch_entry(&self, entry: &Entry, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        let mut lane = self.lane.borrow_mut();
        check_arguments(entry, arguments, self.stream_id)?;
        check_grid(&grid, self.context.compute.limits(), &entry.kernel)?;

        let (mut inline, mut spilled) = ([ptr::null(); INLINE_ARGUMENTS], Vec::new());
        let pointers: &mut [*const c_void] = inline.get_mut(..arguments.len()).unwrap_or_else(|| {
            spilled.resize(arguments.len(), ptr::null());
            &mut spilled
        });
        for (pointer, argument) in pointers.iter_mut().zip(arguments) {
            *pointer = argument.kernel_value().bytes.as_ptr().cast();
        }
        let resources = arguments.iter().filter_map(|argument| Some(argument.kernel_value().origin?.1));
        let describe = || Activity::launch(entry.id, &entry.name, grid, resources);
        // SAFETY: the sizes are checked, and the caller vouches for the rest.
        self.context
            .health
            .note(lane.enqueue(describe, |stream| unsafe { stream.launch(&entry.kernel, &grid, pointers) }))
    }
}

fn check_grid(grid: &Grid, limits: &Limits, kernel: &Kernel) -> Result<()> {
    for (what, sides, most) in [("grid", grid.blocks, limits.max_grid), ("block", grid.threads, limits.max_block)] {
        if sides.iter().zip(most).any(|(&side, most)| side == 0 || side > most) {
            return Err(Error::invalid(format!("a {what} of {sides:?} is outside the limit of 1 to {most:?}")));
        }
    }
    let threads: u64 = grid.threads.iter().map(|&side| u64::from(side)).product();
    if threads > kernel.max_block_threads.into() {
        return Err(Error::invalid(format!(
            "a block of {threads} threads is over this kernel's limit of {}",
            kernel.max_block_threads
        )));
    }
    if grid.shared_bytes > kernel.max_shared_bytes {
        return Err(Error::invalid(format!(
            "{} bytes of dynamic shared memory are over this kernel's limit of {}",
            grid.shared_bytes, kernel.max_shared_bytes
        )));
    }
    Ok(())
}

fn check_arguments(entry: &Entry, arguments: &[&dyn Argument], stream: StreamId) -> Result<()> {
    let (name, sizes) = (&entry.name, &entry.kernel.parameter_sizes);
    if arguments.len() != sizes.len() {
        return Err(Error::invalid(format!(
            "the kernel {name} takes {} arguments, not {}",
            sizes.len(),
            arguments.len()
        )));
    }
    for (position, (argument, &size)) in (1..).zip(arguments.iter().zip(sizes)) {
        let value = argument.kernel_value();
        if value.bytes.len() != size {
            return Err(Error::invalid(format!(
                "argument {position} of the kernel {name} must have {size} bytes, not {}",
                value.bytes.len()
            ))
            .with_remedy("match the parameter's type: a bare 1.0 is an f64, and a usize has 8 bytes"));
        }
        if value.origin.is_some_and(|(origin, _)| origin != stream) {
            let message = format!("argument {position} of the kernel {name} came from another stream's scope");
            return Err(Error::new(ErrorKind::OutOfTurn, message));
        }
    }
    Ok(())
}
