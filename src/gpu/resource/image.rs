//! Shared images.
#![allow(unsafe_code)]

use std::{fmt, sync::Arc};

use ash::vk;

use crate::{
    backend::Level,
    error::{Error, Result},
    gpu::{
        Context, Gpu, Keeper, Kind, Sealed, Shared,
        resource::{linear::map_linear, video::Plane},
    },
    os::lock,
    sync::{Binding, Resource, Target},
    types::{ImageDesc, Numeric, Shape},
    vulkan::{self, Dedicated, Memory},
};

/// An image that Vulkan and CUDA take turns on.
///
/// Dropping it neither waits nor submits: its memory is freed once its last use has finished.
pub struct Image {
    pub(crate) keeper: Arc<Keeper>,
    raw: vk::Image,
    desc: ImageDesc,
    /// What the `VkImage` was asked to allow.
    pub(crate) allows: Allowed,
    /// What it allows to kernels in a queue. Where those run on a stream, it is what the image would allow if they did
    /// not, so that both ways refuse the same.
    pub(crate) allows_kernels: Allowed,
    /// Where the back end finds each level that was asked for.
    pub(crate) levels: Arc<[Level]>,
    /// Set in a part of a [`VideoFrame`](crate::VideoFrame), whose parts are all one resource.
    pub(crate) plane: Option<Plane>,
}

/// The usage and the flags of a `VkImage`.
#[derive(Clone, Copy)]
pub(crate) struct Allowed {
    pub usage: vk::ImageUsageFlags,
    pub flags: vk::ImageCreateFlags,
}

impl Allowed {
    pub fn by(info: &vk::ImageCreateInfo<'_>) -> Self {
        Self { usage: info.usage, flags: info.flags }
    }

    /// With what kernels in a queue need, as far as that asks nothing new of the user's own views.
    fn for_kernels(mut self, desc: &ImageDesc) -> Self {
        let format = desc.format();
        if !desc.is_linear() {
            self.usage |= vk::ImageUsageFlags::SAMPLED;
            if format.is_storable() {
                self.usage |= vk::ImageUsageFlags::STORAGE;
            }
            if format.is_packed() || (format.numeric() == Numeric::Srgb && !format.is_compressed()) {
                self.flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
            }
        }
        self
    }
}

impl Gpu {
    /// Whether this device can share such an image exactly and, if not, why. It allocates nothing.
    pub fn supports(&self, desc: &ImageDesc) -> Result<()> {
        self.context.check_image(desc).map(drop)
    }

    /// A new image, filled with zeros.
    pub fn image(&self, desc: &ImageDesc) -> Result<Image> {
        let info = self.context.check_image(desc)?;
        // SAFETY: that was the check.
        self.context.allocating(|| unsafe { Image::create(&self.context, desc, info) })
    }
}

impl Context {
    /// What to create such an image with, if it can be shared.
    pub(crate) fn check_image(&self, desc: &ImageDesc) -> Result<vk::ImageCreateInfo<'static>> {
        desc.validate()?;
        self.compute.check_image(desc)?;
        let info = self.vulkan.check_image(desc, self.tiling(desc))?;
        let most = self.compute.limits().max_extent[desc.shape() as usize];
        desc.check_extent(most, &format!("the {} back end", self.backend))?;
        if desc.format().is_depth() && !self.vulkan.queues[0].flags.contains(vk::QueueFlags::GRAPHICS) {
            return Err(Error::unsupported(
                "a depth image needs a graphics queue, and the Gpu's first queue is not one",
            ));
        }
        Ok(info)
    }

    pub(crate) fn tiling(&self, desc: &ImageDesc) -> vk::ImageTiling {
        let is_optimal =
            self.maps_as_array(desc) || (self.vulkan.quirks.has_optimal_depth_in_rows && desc.format().is_depth());
        if is_optimal { vk::ImageTiling::OPTIMAL } else { vk::ImageTiling::LINEAR }
    }

    pub(super) fn maps_as_array(&self, desc: &ImageDesc) -> bool {
        self.capabilities.maps_optimal_images && !desc.is_linear()
    }
}

impl Image {
    /// # Safety
    /// [`Context::check_image`] has given `info` for `desc`.
    unsafe fn create(context: &Arc<Context>, desc: &ImageDesc, mut info: vk::ImageCreateInfo<'_>) -> Result<Self> {
        let (device, allows) = (&context.vulkan, Allowed::by(&info));
        let mut allows_kernels = allows.for_kernels(desc);
        if context.launcher.is_some() {
            info = device.widened(info, allows_kernels.usage, allows_kernels.flags)?;
            allows_kernels = Allowed::by(&info);
        }
        // SAFETY: the caller's promise.
        let image = unsafe { vulkan::Image::external(device, info) }?;
        // SAFETY: a description gives no disjoint image.
        let (raw, vk::MemoryRequirements { size, memory_type_bits, .. }) =
            (image.raw(), unsafe { image.requirements() });
        let type_index = context.shared_memory_type(memory_type_bits)?;
        // Always, where it can be: see `Quirks::garbles_undedicated_images`.
        let dedicated =
            if context.capabilities.imports_dedicated_memory { Dedicated::Image(raw) } else { Dedicated::No };
        let memory = Memory::exportable(device, size, type_index, dedicated)?;
        let binding = Binding::whole(&memory);
        // SAFETY: the memory was allocated for this image and for export, and both go with the result.
        let image = unsafe {
            image.bind(&memory)?;
            Self::share(context, desc, (raw, allows), binding, (image, memory))
        }?;
        image.zero()?;
        Ok(Self { allows_kernels, ..image })
    }

    /// Maps a bound `VkImage` into the back end.
    ///
    /// # Safety
    /// The image is of this device, matches a `desc` that has been checked, and is bound to exportable memory as
    /// `binding` says. `owner` keeps both alive.
    pub(super) unsafe fn share(
        context: &Arc<Context>,
        desc: &ImageDesc,
        (raw, allows): (vk::Image, Allowed),
        binding: Binding,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let memory = unsafe { binding.export(&context.vulkan) }?;
        let (mapping, mut levels) = if context.maps_as_array(desc) {
            let allocated = desc.with_levels(desc.allocated_levels());
            context.compute.map_array(memory, binding.offset, &allocated)?
        } else {
            // SAFETY: as above.
            unsafe { map_linear(context, desc, raw, memory, binding.offset) }?
        };
        levels.truncate(desc.levels() as usize);
        let keeper = Keeper::new(context, Self::target(raw, desc), Some(binding), mapping, owner);
        Ok(Self::assemble(keeper, raw, desc, allows, levels))
    }

    pub(super) fn target(raw: vk::Image, desc: &ImageDesc) -> Target {
        let (resting_layout, released_layout) = (desc.resting_layout(), desc.released_layout);
        Target::Image { raw, second_plane: None, aspect: desc.format().aspect(), resting_layout, released_layout }
    }

    pub(super) fn assemble(
        keeper: impl Into<Arc<Keeper>>,
        raw: vk::Image,
        desc: &ImageDesc,
        allows: Allowed,
        levels: Vec<Level>,
    ) -> Self {
        let (keeper, levels) = (keeper.into(), levels.into());
        Self { keeper, raw, desc: *desc, allows, allows_kernels: allows, levels, plane: None }
    }

    fn zero(&self) -> Result<()> {
        let (context, desc, aspect) = (&self.keeper.context, &self.desc, self.desc.format().aspect());
        // Compressed images cannot be cleared, only copied to.
        let staging = || context.staging(desc.level_bytes(0) as usize);
        let zeros = desc.format().is_compressed().then(staging).transpose()?;
        // SAFETY: the image is new. It and the block are kept until the work has run, and `vulkan::Buffer` has rounded
        // the block's size up.
        let point = context.home()?.initialise(&self.keeper, |commands| unsafe {
            commands.transition(self.raw, aspect, [vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL]);
            match &zeros {
                None => commands.clear_image(self.raw, aspect),
                Some(zeros) => {
                    commands.clear_buffer(zeros.raw());
                    commands.flush_writes();
                    for level in 0..desc.levels() {
                        commands.copy_to_image(zeros.raw(), self.raw, desc.level_region(level));
                    }
                }
            }
            Ok(())
        })?;
        zeros.into_iter().for_each(|mut zeros| zeros.keep_until(point));
        Ok(())
    }

    /// A second handle, which keeps the image for a window to show again.
    #[cfg(feature = "window")]
    pub(crate) fn alias(&self) -> Self {
        Self { keeper: self.keeper.clone(), levels: self.levels.clone(), ..*self }
    }

    /// What the image is.
    pub fn desc(&self) -> &ImageDesc {
        &self.desc
    }

    /// The width and height.
    pub fn size(&self) -> [u32; 2] {
        self.desc.size()
    }

    /// The `VkImage`, to use while a [`Queue`](crate::Queue) holds the image.
    ///
    /// A layered image with a partial mip chain has a full one here, and a 2D array with mips has at least two
    /// layers. Name [`ImageDesc::subresource_range`] in views and barriers.
    pub fn raw(&self) -> vk::Image {
        self.raw
    }

    /// The aspect to name in Vulkan's views and copies: that of the format, or of a video frame's plane.
    pub fn aspect(&self) -> vk::ImageAspectFlags {
        self.plane.map_or(self.desc.format().aspect(), |plane| plane.part.aspect)
    }

    /// A view of the whole image, which lives as long as the image does.
    pub fn view(&self) -> Result<vk::ImageView> {
        use vk::ImageUsageFlags as Usage;
        if let Some(plane) = self.plane {
            return plane.part.view(&self.keeper);
        }
        let mut usage = self.allows.usage;
        if self.allows.flags.contains(vk::ImageCreateFlags::EXTENDED_USAGE) {
            usage &= !Usage::STORAGE;
        }
        if (usage & !(Usage::TRANSFER_SRC | Usage::TRANSFER_DST)).is_empty() {
            return Err(Error::invalid("an image that is only for transfers cannot have a view")
                .with_remedy("add the SAMPLED usage"));
        }
        let device = &self.keeper.context.vulkan;
        if self.desc.shape() == Shape::CubeArray && !device.has_cube_arrays() {
            return Err(Error::unsupported("a cube array's view needs imageCubeArray, which may not be enabled")
                .with_remedy("create the view yourself, from Image::raw"));
        }
        let mut cached = lock(&self.keeper.vulkan_view);
        let view = match cached.take() {
            Some(view) => view,
            // SAFETY: the view is of what the image has, in its format, with a usage that the format allows.
            None => unsafe { device.view(self.raw, &vulkan::View { usage, ..vulkan::View::whole(&self.desc) }) }?,
        };
        Ok(cached.insert(view).raw)
    }
}

impl Sealed for Image {
    fn resource(&self) -> &Arc<Resource> {
        &self.keeper
    }

    fn resource_kind(&self) -> Kind<'_> {
        Kind::Image(self)
    }
}

impl Shared for Image {}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("id", &self.id()).field("desc", &self.desc).finish_non_exhaustive()
    }
}
