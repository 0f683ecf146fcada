//! Images, and what the driver allows of them.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Feature, ImageUsageFlags as Usage};

use super::{Device, Memory, Owned, memory::OPAQUE_FD};
use crate::{
    error::{Call, Error, Result},
    types::{ImageDesc, Shape},
};

/// An image that may not have memory yet.
pub(crate) struct Image {
    owned: Owned<vk::Image>,
}

impl Image {
    /// An image for exportable memory.
    ///
    /// # Safety
    /// The driver can create and export it, as it can what came from [`Device::check_image`] or [`Device::widened`].
    pub unsafe fn external(device: &Arc<Device>, info: vk::ImageCreateInfo<'_>) -> Result<Self> {
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(OPAQUE_FD);
        // SAFETY: the caller's promise.
        unsafe { Self::new(device, &info.push_next(&mut external)) }
    }

    /// An optimally tiled image that stays in this device, with its memory.
    ///
    /// # Safety
    /// It is a 2D image of one level, whose format and usage every device has.
    pub unsafe fn private(device: &Arc<Device>, desc: &ImageDesc) -> Result<(Self, Memory)> {
        let ([width, height], most) = (desc.size(), device.properties.limits.max_image_dimension2_d);
        if width == 0 || height == 0 || width.max(height) > most {
            return Err(Error::invalid(format!(
                "{width}x{height} is outside this device's limit of 1 to {most} a side"
            )));
        }
        // SAFETY: the caller's promise, and the size is checked.
        let image = unsafe { Self::new(device, &desc.create_info(vk::ImageTiling::OPTIMAL)) }?;
        // SAFETY: a description gives no disjoint image.
        let vk::MemoryRequirements { size, memory_type_bits, .. } = unsafe { image.requirements() };
        let type_index =
            device.memory_type(memory_type_bits, Default::default(), vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
        let memory = Memory::private(device, size, type_index)?;
        // SAFETY: the memory was allocated for this image, and goes with it.
        unsafe { image.bind(&memory) }?;
        Ok((image, memory))
    }

    /// # Safety
    /// The device supports this image.
    unsafe fn new(device: &Arc<Device>, info: &vk::ImageCreateInfo<'_>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let owned = unsafe { device.own("vkCreateImage", device.raw.create_image(info, None)) }?;
        Ok(Self { owned })
    }

    /// # Safety
    /// The image is not disjoint.
    pub unsafe fn requirements(&self) -> vk::MemoryRequirements {
        // SAFETY: the image is alive, and the caller's promise.
        unsafe { self.owned.device.image_requirements(self.raw()) }
    }

    pub fn raw(&self) -> vk::Image {
        self.owned.raw
    }

    /// # Safety
    /// The image has no memory yet, and `memory` meets its requirements and outlives its use.
    pub unsafe fn bind(&self, memory: &Memory) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.owned.device.raw.bind_image_memory(self.raw(), memory.raw(), 0) }.call("vkBindImageMemory")
    }
}

impl ImageDesc {
    pub(crate) fn create_info(&self, tiling: vk::ImageTiling) -> vk::ImageCreateInfo<'static> {
        let image_type = match self.shape() {
            Shape::D1 | Shape::D1Array => vk::ImageType::TYPE_1D,
            Shape::D3 => vk::ImageType::TYPE_3D,
            _ => vk::ImageType::TYPE_2D,
        };
        vk::ImageCreateInfo::default()
            .flags(if self.shape().is_cube() { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(image_type)
            .format(self.format().to_vk())
            .extent(self.vulkan_extent(0))
            .mip_levels(self.allocated_levels())
            .array_layers(self.allocated_layers())
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(tiling)
            .usage(self.usage() | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
    }
}

/// The format features of which each usage needs one.
const USAGE_NEEDS: [(Usage, Feature); 7] = [
    (Usage::TRANSFER_SRC, Feature::TRANSFER_SRC),
    (Usage::TRANSFER_DST, Feature::TRANSFER_DST),
    (Usage::SAMPLED, Feature::SAMPLED_IMAGE),
    (Usage::STORAGE, Feature::STORAGE_IMAGE),
    (Usage::COLOR_ATTACHMENT, Feature::COLOR_ATTACHMENT),
    (Usage::DEPTH_STENCIL_ATTACHMENT, Feature::DEPTH_STENCIL_ATTACHMENT),
    (
        Usage::INPUT_ATTACHMENT,
        Feature::from_raw(Feature::COLOR_ATTACHMENT.as_raw() | Feature::DEPTH_STENCIL_ATTACHMENT.as_raw()),
    ),
];

/// What an image view is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct View {
    pub view_type: vk::ImageViewType,
    pub format: vk::Format,
    pub aspect: vk::ImageAspectFlags,
    /// The first, and how many.
    pub levels: [u32; 2],
    pub layers: u32,
    pub swizzle: [vk::ComponentSwizzle; 4],
    /// A part of the image's usage. Empty stands for all of it.
    pub usage: Usage,
}

impl View {
    /// Of all that `desc` asks for.
    pub fn whole(desc: &ImageDesc) -> Self {
        Self {
            view_type: desc.shape().view_type(),
            levels: [0, desc.levels()],
            layers: desc.layers(),
            ..Self::first_2d(desc.format().to_vk(), desc.format().aspect())
        }
    }

    /// Of the first level and layer.
    pub fn first_2d(format: vk::Format, aspect: vk::ImageAspectFlags) -> Self {
        let (view_type, swizzle) = (vk::ImageViewType::TYPE_2D, [vk::ComponentSwizzle::IDENTITY; 4]);
        Self { view_type, format, aspect, levels: [0, 1], layers: 1, swizzle, usage: Usage::empty() }
    }
}

impl Device {
    /// What to create an image with. It refuses one that the Vulkan driver cannot create and export.
    pub fn check_image(&self, desc: &ImageDesc, tiling: vk::ImageTiling) -> Result<vk::ImageCreateInfo<'static>> {
        let mut info = desc.create_info(tiling);
        let (shape, format) = (desc.shape(), desc.format());
        let unknown = USAGE_NEEDS.iter().fold(info.usage, |rest, &(usage, _)| rest & !usage);
        if !unknown.is_empty() {
            return Err(Error::unsupported(format!("an image with the usage {unknown:?} cannot be shared")));
        }
        let mut features = self.format_features(info.format, tiling);
        let is_plain_colour = !(format.is_depth() || format.is_compressed() || desc.is_linear());
        if info.usage.contains(Usage::STORAGE) && !features.contains(Feature::STORAGE_IMAGE) && is_plain_colour {
            // Such an image, as in sRGB, is stored to through a view in another format.
            info.flags |= vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE;
            features |= Feature::STORAGE_IMAGE;
        }
        let lacks = |&&(usage, needs): &&(Usage, Feature)| info.usage.contains(usage) && !features.intersects(needs);
        if let Some((usage, _)) = USAGE_NEEDS.iter().find(lacks) {
            return Err(Error::unsupported(format!(
                "the Vulkan driver has no {format} images with {tiling:?} tiling and the usage {usage:?}"
            )));
        }
        let most = self.exportable_limits(&info)?.ok_or_else(|| {
            Error::unsupported(format!(
                "the Vulkan driver cannot export a {shape:?} {format} image with {tiling:?} tiling and the usage {:?}",
                info.usage
            ))
        })?;

        let mut side = [most.max_extent.width, most.max_extent.height];
        if info.usage.intersects(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT | Usage::INPUT_ATTACHMENT) {
            let limits = &self.properties.limits;
            side = [side[0].min(limits.max_framebuffer_width), side[1].min(limits.max_framebuffer_height)];
        }
        let depth = if shape.has_layers() { most.max_array_layers } else { most.max_extent.depth };
        desc.check_extent([side[0], side[1], depth], "the Vulkan driver")?;
        if info.mip_levels > most.max_mip_levels {
            return Err(Error::unsupported(format!(
                "the Vulkan driver allows a {shape:?} {format} image {} mip levels, and this one needs {}",
                most.max_mip_levels, info.mip_levels
            )));
        }
        let bytes = (0..info.mip_levels).fold(0, |sum: u64, level| sum.saturating_add(desc.level_bytes(level)));
        self.check_allocation(bytes).map(|()| info)
    }

    /// A checked image with this usage and these flags as well, unless the driver cannot export that.
    pub fn widened<'a>(
        &self,
        info: vk::ImageCreateInfo<'a>,
        usage: Usage,
        flags: vk::ImageCreateFlags,
    ) -> Result<vk::ImageCreateInfo<'a>> {
        let wide = info.usage(info.usage | usage).flags(info.flags | flags);
        let fits = |most: vk::ImageFormatProperties| {
            let (size, room) = (info.extent, most.max_extent);
            (size.width <= room.width && size.height <= room.height && size.depth <= room.depth)
                && (info.mip_levels <= most.max_mip_levels && info.array_layers <= most.max_array_layers)
        };
        Ok(if self.exportable_limits(&wide)?.is_some_and(fits) { wide } else { info })
    }

    pub(super) fn format_features(&self, format: vk::Format, tiling: vk::ImageTiling) -> Feature {
        let properties = self.format_properties(format);
        match tiling {
            vk::ImageTiling::LINEAR => properties.linear_tiling_features,
            _ => properties.optimal_tiling_features,
        }
    }

    pub(super) fn exportable_limits(
        &self,
        info: &vk::ImageCreateInfo<'_>,
    ) -> Result<Option<vk::ImageFormatProperties>> {
        let mut handle = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(OPAQUE_FD);
        let query = vk::PhysicalDeviceImageFormatInfo2::default()
            .format(info.format)
            .ty(info.image_type)
            .tiling(info.tiling)
            .usage(info.usage)
            .flags(info.flags)
            .push_next(&mut handle);
        // Lavapipe 22.3 crashes unless this is chained.
        let mut external = vk::ExternalImageFormatProperties::default();
        let mut answer = vk::ImageFormatProperties2::default().push_next(&mut external);
        // SAFETY: a query of Vulkan 1.1, with a known format and known usages.
        match unsafe {
            self.instance.raw.get_physical_device_image_format_properties2(self.physical, &query, &mut answer)
        } {
            Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED) => return Ok(None),
            other => other.call("vkGetPhysicalDeviceImageFormatProperties2")?,
        }
        let limits = answer.image_format_properties;
        let features = external.external_memory_properties.external_memory_features;
        Ok(features.contains(vk::ExternalMemoryFeatureFlags::EXPORTABLE).then_some(limits))
    }

    /// # Safety
    /// `image` is a live image of this device.
    pub unsafe fn image_requirements(&self, image: vk::Image) -> vk::MemoryRequirements {
        // SAFETY: the caller's promise.
        unsafe { self.raw.get_image_memory_requirements(image) }
    }

    /// Where a level of a linear image lies in the image's memory.
    ///
    /// # Safety
    /// `image` is a live linear image of this device that has this aspect and this level.
    pub unsafe fn level_layout(
        &self,
        image: vk::Image,
        aspect: vk::ImageAspectFlags,
        level: u32,
    ) -> vk::SubresourceLayout {
        let subresource = vk::ImageSubresource::default().aspect_mask(aspect).mip_level(level);
        // SAFETY: the caller's promise.
        unsafe { self.raw.get_image_subresource_layout(image, subresource) }
    }

    /// # Safety
    /// `image` is a live, bound image of this device, whose shape, format, flags and usage allow such a view.
    pub unsafe fn view(self: &Arc<Self>, image: vk::Image, view: &View) -> Result<Owned<vk::ImageView>> {
        let range = vk::ImageSubresourceRange::default().aspect_mask(view.aspect).layer_count(view.layers);
        let ([r, g, b, a], mut usage) = (view.swizzle, vk::ImageViewUsageCreateInfo::default().usage(view.usage));
        let mut info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(view.view_type)
            .format(view.format)
            .components(vk::ComponentMapping { r, g, b, a })
            .subresource_range(range.base_mip_level(view.levels[0]).level_count(view.levels[1]));
        if !view.usage.is_empty() {
            info = info.push_next(&mut usage);
        }
        // SAFETY: the caller's promise.
        unsafe { self.own("vkCreateImageView", self.raw.create_image_view(&info, None)) }
    }
}
