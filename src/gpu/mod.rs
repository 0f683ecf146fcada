//! The pair of devices, and the public objects that are made from it.

mod borrow;
mod builder;
mod completion;
mod compute;
mod context;
mod late_drop;
mod queue;
mod resource;
mod survey;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    sync::{
        Arc, Weak,
        atomic::{Ordering, fence},
    },
    time::Duration,
};

use ash::vk;

pub use self::{
    borrow::{BorrowedQueue, Requirements},
    builder::GpuBuilder,
    completion::Completion,
    compute::*,
    queue::{Queue, QueueKind},
    resource::{Buffer, EngineMemory, Image, ImageRegion, Readback, Shared, VideoFrame},
    survey::Survey,
};
pub(crate) use self::{
    context::Context,
    late_drop::LateDrop,
    resource::{Keeper, Kind, Sealed, resources},
};
use crate::{
    error::{Error, Result},
    os::Deadline,
    types::Backend,
    vulkan,
};

/// One device, opened in both Vulkan and a [`Backend`]. Clones share it, and any thread may use it.
///
/// Everything made from a `Gpu` keeps it open, so objects can be dropped in any order. The last one to go waits for
/// the work in flight.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) context: Arc<Context>,
}

impl Gpu {
    /// Opens the first GPU that Vulkan and CUDA both know.
    pub fn new() -> Result<Self> {
        Self::builder().open()
    }

    /// For choosing the back end or the device, and for borrowing an engine's.
    pub fn builder() -> GpuBuilder {
        GpuBuilder::default()
    }

    /// What runs the kernels.
    pub fn backend(&self) -> Backend {
        self.context.backend
    }

    /// The device's name, as Vulkan gives it.
    pub fn name(&self) -> &str {
        &self.context.name
    }

    /// The device's UUID, as Vulkan gives it.
    pub fn uuid(&self) -> [u8; 16] {
        self.context.uuid
    }

    /// Why no GPU could be opened, if [`GpuBuilder::cpu_fallback`] took effect.
    pub fn fallback_reason(&self) -> Option<&Error> {
        self.context.fallback_reason.as_ref()
    }

    /// Whether Vulkan itself launches the kernels of a [`Queue::scope`]. If not, they run on a stream, an [`Encoder`]
    /// cannot be made, and the error says why.
    pub fn supports_in_queue(&self) -> Result<()> {
        self.context.in_queue_refusal.as_ref().map_or(Ok(()), |refusal| Err(refusal.duplicate()))
    }

    /// The Vulkan loader.
    pub fn entry(&self) -> &ash::Entry {
        &self.context.vulkan.instance.entry
    }

    /// The Vulkan instance.
    pub fn instance(&self) -> &ash::Instance {
        &self.context.vulkan.instance.raw
    }

    /// The Vulkan physical device.
    pub fn physical_device(&self) -> vk::PhysicalDevice {
        self.context.vulkan.physical
    }

    /// The Vulkan device. One that vkcuda created has every Vulkan 1.0 feature on offer but `robustBufferAccess`,
    /// `bufferDeviceAddress` where it is offered and, from Vulkan 1.3, dynamic rendering and `synchronization2`.
    /// [`GpuBuilder::device_features`] adds more. Destroy your own objects before it closes.
    pub fn device(&self) -> &ash::Device {
        &self.context.vulkan.raw
    }

    /// The `CUcontext`, on the CUDA back end.
    pub fn raw_cuda_context(&self) -> Option<*mut std::ffi::c_void> {
        self.context.compute.raw_context().map(|raw| raw as _)
    }

    /// Fails with [`ComputeLost`](crate::ErrorKind::ComputeLost) once a kernel has faulted. It does not wait.
    pub fn health(&self) -> Result<()> {
        self.context.health.check()
    }

    /// Waits on the host for every turn that has ended, then frees what was dropped and the staging memory. Other work
    /// on a borrowed device is not waited for.
    pub fn wait_idle(&self) -> Result<()> {
        self.context.deferrals.submit()?;
        self.context.waiter.drain()?;
        self.context.writers.clear();
        self.context.copier.clear();
        self.context.collect_all();
        self.health()
    }

    /// Waits for the work in flight and frees everything. After `Ok`, a borrowed device or context may be destroyed.
    /// Behind a proxy, the engine's half of a resource may still use them, so leave that to the device's owner.
    ///
    /// It fails if a clone, or anything made from this `Gpu`, is still alive; the last of those then closes it.
    pub fn close(self) -> Result<()> {
        let others = Arc::strong_count(&self.context) - 1;
        let mut context = Arc::into_inner(self.context).ok_or_else(|| {
            Error::invalid(format!("the Gpu cannot close: {others} objects made from it are still alive"))
                .with_remedy("drop its images, buffers, queues, streams, modules, presenters and clones first")
        })?;
        context.shut_down()?;
        // The engine's half of a resource may stay, and the owner that a proxy's device must have keeps that alive.
        let device = context.proxy.get().is_none().then(|| Arc::downgrade(&context.vulkan));
        let timeout = context.waiter.timeout;
        drop(context);
        device.map_or(Ok(()), |device| wait_until_unused(&device, timeout))
    }
}

/// A dropped stream or presenter leaves its thread behind if that is slow to end, and the thread still calls the device.
fn wait_until_unused(device: &Weak<vulkan::Device>, timeout: Duration) -> Result<()> {
    let deadline = Deadline::after(timeout);
    if !deadline.poll(|| device.strong_count() == 0) {
        return Err(deadline.missed("a dropped stream, presenter or link still uses the device"));
    }
    fence(Ordering::Acquire);
    Ok(())
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("name", &self.name()).field("backend", &self.backend()).finish_non_exhaustive()
    }
}
