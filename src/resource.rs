//! What images and buffers have in common.

use std::{
    fmt,
    ops::Deref,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use ash::vk;

use crate::{
    Error, Format, Image, Result, Sampler,
    backend::{ExportedMemory, Handle},
    context::{Context, Core},
    ownership::Ownership,
    sync::lock,
    vulkan::{self, Memory, Owned},
};

/// An [`Image`] or a [`Buffer`](crate::Buffer): what a [`Queue`](crate::Queue) acquires and releases.
pub trait Shared: Sealed + Send + Sync {
    /// The number by which a trace knows this resource.
    fn id(&self) -> ResourceId {
        self.resource().id
    }
}

/// Unnameable outside the crate, like its methods' results.
pub trait Sealed {
    #[doc(hidden)]
    fn resource(&self) -> &Arc<Resource>;

    #[doc(hidden)]
    fn resource_kind(&self) -> Kind<'_>;
}

/// What is behind a [`Shared`].
#[derive(Debug)]
pub enum Kind<'a> {
    Image(&'a Image),
    Buffer { bytes: u64 },
}

/// Identifies an image or a buffer. No other in the process ever has the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct ResourceId(u64);

impl ResourceId {
    /// The id as a number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// What a barrier names.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Image { raw: vk::Image, format: Format, resting_layout: vk::ImageLayout, released_layout: vk::ImageLayout },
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

    /// A new descriptor for the whole allocation, which the caller keeps alive.
    #[allow(unsafe_code)]
    pub fn export(&self, device: &vulkan::Device) -> Result<ExportedMemory> {
        // SAFETY: a binding is made only of exportable memory of its context's device.
        let fd = unsafe { device.export_memory(self.memory) }?;
        Ok(ExportedMemory { fd, size: self.size, dedicated: self.dedicated, type_index: self.type_index })
    }
}

/// Tells apart the surface and texture objects of one resource.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ViewKey {
    Surface { level: u32 },
    Texture { level: Option<u32>, sampler: Sampler },
    Linear { format: Format, offset: u64, texels: u64 },
    Pitched { layout: crate::PitchedLayout, sampler: Sampler },
}

/// The driver objects behind an image or buffer. Fields drop in order: views, then the mapping, then the memory.
pub struct Resource {
    pub(crate) id: ResourceId,
    context_id: u64,
    pub(crate) target: Target,
    /// `None` where the back end allocated the memory.
    pub(crate) binding: Option<Binding>,
    ownership: Mutex<Ownership>,
    is_abandoned: AtomicBool,
    /// Oldest first.
    pub(crate) views: Mutex<Vec<(ViewKey, Handle)>>,
    pub(crate) vulkan_view: Mutex<Option<Owned<vk::ImageView>>>,
    pub(crate) mapping: Handle,
    _owner: Box<dyn Send + Sync>,
}

impl Resource {
    pub(crate) fn ownership(&self) -> MutexGuard<'_, Ownership> {
        lock(&self.ownership)
    }

    /// Whether the user has dropped it, so that nobody will release it by name.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Acquire)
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

/// The user's hold on a resource. Dropping it retires the resource until its last use has finished.
pub(crate) struct Keeper {
    /// Before the context, which must outlive the last reference.
    resource: Arc<Resource>,
    pub context: Arc<Context>,
}

impl Keeper {
    /// `owner` keeps the Vulkan object and its memory alive.
    pub fn new(
        context: &Arc<Context>,
        target: Target,
        binding: Option<Binding>,
        mapping: Handle,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        let resource = Resource {
            id: ResourceId(next_id()),
            context_id: context.id,
            target,
            binding,
            ownership: Mutex::default(),
            is_abandoned: AtomicBool::new(false),
            views: Mutex::default(),
            vulkan_view: Mutex::default(),
            mapping,
            _owner: Box::new(owner),
        };
        Self { resource: Arc::new(resource), context: context.clone() }
    }
}

impl Deref for Keeper {
    type Target = Arc<Resource>;

    fn deref(&self) -> &Arc<Resource> {
        &self.resource
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.resource.is_abandoned.store(true, Ordering::Release);
        self.context.retire_resource(self.resource.clone());
    }
}
