//! Checks and launches kernels.
#![allow(unsafe_code)]

use std::{ffi::c_void, sync::Arc};

use smallvec::SmallVec;

use super::{Argument, Arguments, BuiltIn, Module, Scope, ScopeId, scope::Sink};
use crate::{
    backend::{self, Kernel, Limits},
    error::{Error, ErrorKind, Result},
    gpu::{Entry, Function},
    sync::Activity,
    types::Grid,
};

/// To a launch's arguments. Up to 32 are passed without allocating.
pub(super) type Pointers = SmallVec<[*const c_void; 32]>;

impl Scope {
    /// Enqueues a kernel. The grid, and the number and sizes of the arguments, are checked against it first. A queue's
    /// scope also refuses what [`Function::supports_in_queue`] does.
    ///
    /// # Safety
    /// The arguments have the kernel's parameter types, and with them and this grid the kernel has no undefined
    /// behaviour: it stays within its buffers, and touches no shared resource that this scope has not taken.
    ///
    /// In a queue, `__trap()` ends only the thread that calls it, so the other threads and later kernels must not rely on it.
    pub unsafe fn launch(&self, function: &Function, grid: Grid, arguments: impl Arguments) -> Result<()> {
        function.module.check_context(&self.context, format_args!("the kernel {}", function.name()))?;
        let kernel = function.kernel()?;
        check_grid(&grid, self.context.compute.limits(), kernel)?;
        if self.is_in_queue() {
            function.queue_kernel()?.check_grid(&grid)?;
        } else if grid.is_cooperative {
            check_cooperative(&grid, function)?;
        }
        let launched = (&function.entry, Some(&function.module));
        // SAFETY: the caller's promise; and a module is retired until its launches have run.
        arguments.with_kernel_values(|arguments| unsafe { self.enqueue_launch(launched, kernel, grid, arguments) })
    }

    /// # Safety
    /// As [`Scope::launch`], and the context keeps `kernel`.
    pub(super) unsafe fn launch_built_in(&self, kernel: &BuiltIn, grid: Grid, arguments: impl Arguments) -> Result<()> {
        let (entry, build) = (&kernel.entry, || kernel.build.clone());
        let bound = self.context.health.note(entry.bind(build))?;
        check_grid(&grid, self.context.compute.limits(), bound)?;
        if self.is_in_queue() {
            entry.queue_kernel(&self.context, build)?;
        }
        // SAFETY: the caller's promise.
        arguments.with_kernel_values(|arguments| unsafe { self.enqueue_launch((entry, None), bound, grid, arguments) })
    }

    /// # Safety
    /// As [`Scope::launch`], and the grid has been checked. `kernel` is the entry's, and either the module or the
    /// context keeps it.
    unsafe fn enqueue_launch(
        &self,
        (entry, module): (&Arc<Entry>, Option<&Module>),
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        check_arguments(&entry.name, kernel, arguments, self.id)?;
        let values = arguments.iter().map(|argument| argument.kernel_value().bytes);
        let resources = arguments.iter().flat_map(|argument| argument.kernel_value().origins).map(|origin| origin.1);
        match &mut *self.sink.borrow_mut() {
            Sink::Stream(lane) => {
                let pointers: Pointers = values.map(|bytes| bytes.as_ptr().cast()).collect();
                let describe = || Activity::launch(entry.id, &entry.name, grid, resources);
                // SAFETY: the sizes are checked, and the caller vouches for the rest.
                let launch = |stream: &mut dyn backend::Stream| unsafe { stream.launch(kernel, &grid, &pointers) };
                self.context.health.note(lane.enqueue(describe, launch))
            }
            // SAFETY: as above.
            Sink::Queue(script) => unsafe { script.add_launch((entry, module), grid, values, resources) },
        }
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

fn check_arguments(name: &str, kernel: &Kernel, arguments: &[&dyn Argument], scope: ScopeId) -> Result<()> {
    let is_foreign = |argument: &&dyn Argument| argument.kernel_value().origins.iter().any(|origin| origin.0 != scope);
    if let Some(index) = arguments.iter().position(is_foreign) {
        let message =
            format!("argument {} of the kernel {name} came from another stream's or queue's scope", index + 1);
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
