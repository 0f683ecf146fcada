//! The driver objects behind an image or a buffer, and who holds them.

use std::{
    any::Any,
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use ash::vk;

use crate::{
    backend::{ExportedMemory, Handle},
    error::{Error, Result},
    os::lock,
    sync::{Core, Deferred, Loans, Ownership, Side, timeline::Timelines},
    types::{Format, PitchedLayout, ResourceId, Sampler},
    vulkan::{self, Memory, Owned},
};

/// What a barrier names.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Image {
        raw: vk::Image,
        /// Of a video frame whose planes are separate images.
        second_plane: Option<vk::Image>,
        aspect: vk::ImageAspectFlags,
        resting_layout: vk::ImageLayout,
        released_layout: vk::ImageLayout,
    },
    Buffer(vk::Buffer),
}

/// The exportable allocation that a resource is bound to, and where in it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub memory: vk::DeviceMemory,
    pub size: u64,
    pub offset: u64,
    pub type_index: u32,
    pub dedicated: bool,
}

impl Binding {
    pub fn whole(memory: &Memory) -> Self {
        let &Memory { size, type_index, dedicated, .. } = memory;
        Self { memory: memory.raw(), size, offset: 0, type_index, dedicated }
    }

    /// A new descriptor for the whole allocation.
    ///
    /// # Safety
    /// The allocation is alive, exportable, and of `device`.
    #[allow(unsafe_code)]
    pub unsafe fn export(&self, device: &vulkan::Device) -> Result<ExportedMemory> {
        // SAFETY: the caller's promise.
        let handle = unsafe { device.export_memory(self.memory) }?;
        Ok(ExportedMemory { handle, size: self.size, dedicated: self.dedicated, type_index: self.type_index })
    }
}

/// Tells apart the surface and texture objects of one resource.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ViewKey {
    Surface { plane: u8, level: u32 },
    Texture { plane: u8, level: Option<u32>, sampler: Sampler },
    Linear { format: Format, offset: u64, texels: u64 },
    Pitched { layout: PitchedLayout, sampler: Sampler },
}

/// The driver objects behind an image or buffer. Fields drop in order: views, then the mapping, then the memory.
pub struct Resource {
    pub(crate) id: ResourceId,
    context_id: u64,
    pub(crate) target: Target,
    /// `None` where the back end allocated the memory.
    pub(crate) binding: Option<Binding>,
    ownership: Mutex<Ownership>,
    /// Its place among the [`Holdings`](super::holdings::Holdings) of the queue that holds it.
    pub(super) slot: AtomicUsize,
    is_abandoned: AtomicBool,
    /// Spares a hand-off the lock where no work has been put off. It changes only under that lock.
    may_be_deferred: AtomicBool,
    pub(crate) loans: Loans,
    /// Oldest first.
    pub(crate) views: Mutex<Vec<(ViewKey, Handle)>>,
    pub(crate) vulkan_view: Mutex<Option<Owned<vk::ImageView>>>,
    /// The views that kernels in a queue have been given, or those of a video frame's planes. There are only a few.
    pub(crate) kernel_views: Mutex<Vec<(vulkan::View, Owned<vk::ImageView>)>>,
    pub(crate) mapping: Handle,
    _owner: Box<dyn Any + Send + Sync>,
}

impl Resource {
    /// `owner` keeps the Vulkan object and its memory alive.
    pub(crate) fn new(
        core: &Core,
        target: Target,
        binding: Option<Binding>,
        mapping: Handle,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        Self {
            id: ResourceId::next(),
            context_id: core.id,
            target,
            binding,
            ownership: Mutex::default(),
            slot: AtomicUsize::new(0),
            is_abandoned: AtomicBool::new(false),
            may_be_deferred: AtomicBool::new(false),
            loans: Loans::default(),
            views: Mutex::default(),
            vulkan_view: Mutex::default(),
            kernel_views: Mutex::default(),
            mapping,
            _owner: Box::new(owner),
        }
    }

    /// Notes that the user has dropped it, and tells a queue that holds it.
    pub(super) fn abandon(self: &Arc<Self>, timelines: &Timelines) {
        self.is_abandoned.store(true, Ordering::Release);
        let holder = self.ownership().holder();
        if let Some(queue) = holder.filter(|holder| holder.side == Side::Vulkan) {
            lock(&timelines.of(queue).abandoned).push(Arc::downgrade(self));
        }
    }

    pub(crate) fn ownership(&self) -> MutexGuard<'_, Ownership> {
        lock(&self.ownership)
    }

    /// Notes the work that has reserved this and put its turn off.
    pub(crate) fn defer(&self, work: Weak<dyn Deferred>) {
        let mut ownership = self.ownership();
        ownership.defer(work);
        self.may_be_deferred.store(true, Ordering::Relaxed);
    }

    /// Submits that work. Call it before taking the resource.
    #[inline]
    pub(crate) fn settle(&self) -> Result<()> {
        if self.may_be_deferred.load(Ordering::Relaxed) { self.submit_deferred() } else { Ok(()) }
    }

    fn submit_deferred(&self) -> Result<()> {
        let ownership = self.ownership();
        let deferred = ownership.deferred();
        self.may_be_deferred.store(deferred.is_some(), Ordering::Relaxed);
        drop(ownership);
        deferred.map_or(Ok(()), |work| work.submit())
    }

    /// Whether the user has dropped it, so that nobody will release it by name.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Acquire)
    }

    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub(crate) fn owner<T: 'static>(&self) -> Option<&T> {
        self._owner.downcast_ref()
    }

    /// Where the resource starts in its allocation.
    pub(crate) fn offset(&self) -> u64 {
        self.binding.map_or(0, |binding| binding.offset)
    }

    pub(crate) fn check_context(&self, core: &Core) -> Result<()> {
        if self.context_id == core.id {
            return Ok(());
        }
        Err(Error::invalid("the resource belongs to another Gpu").with_remedy("use it with the Gpu that made it"))
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}
