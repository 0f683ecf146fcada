//! Kernels, and how many of their blocks fit on the device.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    fmt,
    sync::{Arc, OnceLock},
};

use super::{Module, in_queue::QueueKernel, module::Build};
use crate::{
    backend::{Kernel, compile::Symbol},
    error::{Error, Result},
    gpu::Gpu,
    types::FunctionId,
};

/// A kernel of a module, in whichever of its builds.
pub(crate) struct Entry {
    pub id: FunctionId,
    pub name: Arc<str>,
    pub linker_name: String,
    parameters: String,
    /// Only its limits and parameters count. They are the same in every build.
    described: Kernel,
    bound: OnceLock<Kernel>,
    pub(super) in_queue: OnceLock<QueueKernel>,
}

impl Entry {
    pub(super) fn new(symbol: Symbol, described: Kernel) -> Self {
        let Symbol { linker_name, name, parameters } = symbol;
        Self {
            id: FunctionId::next(),
            name: name.into(),
            linker_name,
            parameters,
            described,
            bound: OnceLock::new(),
            in_queue: OnceLock::new(),
        }
    }

    pub(super) fn kernel_in(&self, build: &Build) -> Result<Kernel> {
        build.kernel(&self.linker_name)?.ok_or_else(|| {
            Error::invalid(format!("the kernel {} has gone from its source, which was compiled again", self.name))
        })
    }

    pub(super) fn bound(&self) -> Option<&Kernel> {
        self.bound.get()
    }

    /// The kernel to launch, which is that of the `build` at the first call.
    pub(super) fn bind(&self, build: impl FnOnce() -> Build) -> Result<&Kernel> {
        match self.bound.get() {
            Some(kernel) => Ok(kernel),
            None => self.kernel_in(&build()).map(|kernel| self.bound.get_or_init(|| kernel)),
        }
    }
}

/// A kernel to [launch](crate::Scope::launch).
#[derive(Clone)]
pub struct Function {
    pub(super) entry: Arc<Entry>,
    pub(super) module: Module,
}

impl Gpu {
    /// How many multiprocessors the device has. On the CPU back end they are its cores, up to 8.
    pub fn multiprocessors(&self) -> u32 {
        self.context.compute.limits().multiprocessors
    }
}

impl Function {
    /// The number by which a trace knows this kernel.
    pub fn id(&self) -> FunctionId {
        self.entry.id
    }

    /// The kernel's name, with its namespaces and template arguments.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// The types of its parameters, such as `float const*, int`. A kernel that is `extern "C"` may not tell them.
    pub fn parameter_types(&self) -> Option<&str> {
        self.entry.parameters.strip_prefix('(')?.strip_suffix(')')
    }

    /// The size in bytes of each parameter.
    ///
    /// NVIDIA's drivers before 550 do not tell them for a cubin or a fatbin. There are then none, and launches are not
    /// checked against them.
    pub fn parameter_sizes(&self) -> &[usize] {
        self.entry.described.parameter_sizes.as_deref().unwrap_or_default()
    }

    /// The most threads that a block of this kernel can have.
    pub fn max_block_threads(&self) -> u32 {
        self.entry.described.max_block_threads
    }

    /// The most dynamic shared memory that a block of this kernel can have. More than 48 KiB needs no further call.
    pub fn max_shared_bytes(&self) -> u32 {
        self.entry.described.max_shared_bytes
    }

    /// How many blocks of `threads` threads, with `shared_bytes` of dynamic shared memory each, one multiprocessor runs
    /// at a time. It is 0 for a block that cannot be launched.
    pub fn blocks_per_multiprocessor(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        if !(1..=self.max_block_threads()).contains(&threads) || shared_bytes > self.max_shared_bytes() {
            return Ok(0);
        }
        let build = self.module.peek();
        // SAFETY: the kernel is of that build.
        let ask = |kernel| unsafe { build.blocks_per_multiprocessor(&kernel, threads, shared_bytes) };
        self.module.context().health.note(self.entry.kernel_in(&build).and_then(ask))
    }

    /// The size of block that keeps the most threads on a multiprocessor, and the largest of those.
    pub fn best_block_threads(&self, shared_bytes: u32) -> Result<u32> {
        let (most, mut best) = (self.max_block_threads(), (0, 0));
        for threads in (32..most).step_by(32).chain([most]) {
            best = best.max((self.blocks_per_multiprocessor(threads, shared_bytes)? * threads, threads));
        }
        match best {
            (0, _) => Err(Error::invalid(format!(
                "no block of {} can have {shared_bytes} bytes of shared memory",
                self.name()
            ))),
            (_, threads) => Ok(threads),
        }
    }

    /// The most blocks that a [cooperative](crate::Grid::cooperative) launch with such blocks can have.
    pub fn max_cooperative_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let multiprocessors = self.module.context().compute.limits().multiprocessors;
        Ok(self.blocks_per_multiprocessor(threads, shared_bytes)?.saturating_mul(multiprocessors))
    }

    /// Whether a [queue's scope](crate::Queue::scope) takes this kernel and, if not, why. It loads the kernel for that.
    pub fn supports_in_queue(&self) -> Result<()> {
        self.queue_kernel().map(drop)
    }

    pub(super) fn queue_kernel(&self) -> Result<&QueueKernel> {
        if let Some(variable) = self.module.changed_variable() {
            return Err(Error::unsupported(format!(
                "the kernel {} cannot run in a queue: the host has changed the variable {variable}, of which Vulkan has \
                 its own copy",
                self.name()
            ))
            .with_remedy("pass those values as an argument or in a buffer, or use a stream"));
        }
        self.entry.queue_kernel(self.module.context(), || self.module.use_latest())
    }

    /// The `CUfunction`, on the CUDA back end. It is valid for as long as this function.
    ///
    /// As with [`Module::raw`], a module that has variables then no longer runs in a queue.
    pub fn raw(&self) -> Result<*mut c_void> {
        self.module.raw()?;
        Ok(self.kernel()?.raw as _)
    }

    pub(super) fn kernel(&self) -> Result<&Kernel> {
        self.module.context().health.note(self.entry.bind(|| self.module.use_latest()))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("id", &self.id()).field("name", &self.name()).finish_non_exhaustive()
    }
}
