//! Checks and launches kernels.
#![allow(unsafe_code)]

use std::ffi::c_void;

use smallvec::SmallVec;

use super::{Argument, Arguments, BuiltIn, Scope, StreamId};
use crate::{
    backend::{Kernel, Limits},
    error::{Error, ErrorKind, Result},
    gpu::{Entry, Function},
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
        function.module.check_context(&self.context, format_args!("the kernel {}", function.name()))?;
        let kernel = function.kernel()?;
        check_grid(&grid, self.context.compute.limits(), kernel)?;
        if grid.is_cooperative {
            check_cooperative(&grid, function)?;
        }
        // SAFETY: the caller's promise; and a module is retired until its launches have run.
        arguments
            .with_kernel_values(|arguments| unsafe { self.enqueue_launch(&function.entry, kernel, grid, arguments) })
    }

    /// # Safety
    /// As [`Scope::launch`], and the context keeps `kernel`.
    pub(super) unsafe fn launch_built_in(&self, kernel: &BuiltIn, grid: Grid, arguments: impl Arguments) -> Result<()> {
        let (entry, bound) = (&kernel.entry, self.context.health.note(kernel.entry.bind(|| kernel.build.clone()))?);
        check_grid(&grid, self.context.compute.limits(), bound)?;
        // SAFETY: the caller's promise.
        arguments.with_kernel_values(|arguments| unsafe { self.enqueue_launch(entry, bound, grid, arguments) })
    }

    /// # Safety
    /// As [`Scope::launch`]; the grid has been checked; and `kernel`'s module outlives the work.
    unsafe fn enqueue_launch(
        &self,
        entry: &Entry,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let mut lane = self.lane.borrow_mut();
        check_arguments(&entry.name, kernel, arguments, self.stream_id)?;
        let pointers: SmallVec<[*const c_void; INLINE_ARGUMENTS]> =
            arguments.iter().map(|argument| argument.kernel_value().bytes.as_ptr().cast()).collect();
        let resources = arguments.iter().flat_map(|argument| argument.kernel_value().origins).map(|origin| origin.1);
        let describe = || Activity::launch(entry.id, &entry.name, grid, resources);
        // SAFETY: the sizes are checked, and the caller vouches for the rest.
        self.context.health.note(lane.enqueue(describe, |stream| unsafe { stream.launch(kernel, &grid, &pointers) }))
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

fn check_cooperative(grid: &Grid, function: &Function) -> Result<()> {
    let most = function.max_cooperative_blocks(grid.threads.iter().product(), grid.shared_bytes)?;
    if grid.block_count() <= most.into() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} blocks cannot run at once: this cooperative launch can have {most}",
        grid.block_count()
    ))
    .with_remedy("launch Function::max_cooperative_blocks of them, and let each loop over its work"))
}

fn check_arguments(name: &str, kernel: &Kernel, arguments: &[&dyn Argument], stream: StreamId) -> Result<()> {
    let is_foreign = |argument: &&dyn Argument| argument.kernel_value().origins.iter().any(|origin| origin.0 != stream);
    if let Some(index) = arguments.iter().position(is_foreign) {
        let message = format!("argument {} of the kernel {name} came from another stream's scope", index + 1);
        return Err(Error::new(ErrorKind::OutOfTurn, message));
    }
    let Some(sizes) = &kernel.parameter_sizes else { return Ok(()) };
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
    }
    Ok(())
}
