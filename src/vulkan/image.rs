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
    pub requirements: vk::MemoryRequirements,
}

impl Image {
    /// An image for exportable memory.
    ///
    /// # Safety
    /// [`Device::check_image`] has accepted it.
    pub unsafe fn external(device: &Arc<Device>, desc: &ImageDesc, tiling: vk::ImageTiling) -> Result<Self> {
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(OPAQUE_FD);
        // SAFETY: the caller's promise.
        unsafe { Self::new(device, &desc.create_info(tiling).push_next(&mut external)) }
    }

    /// An optimally tiled image that stays in this device, with its memory. Its format and usage are mandatory ones.
    pub fn private(device: &Arc<Device>, desc: &ImageDesc) -> Result<(Self, Memory)> {
        let ([width, height], most) = (desc.size(), device.properties.limits.max_image_dimension2_d);
        if width == 0 || height == 0 || width.max(height) > most {
            return Err(Error::invalid(format!(
                "{width}x{height} is outside this device's limit of 1 to {most} a side"
            )));
        }
        // SAFETY: the size is checked, and every device has the format and the usage.
        let image = unsafe { Self::new(device, &desc.create_info(vk::ImageTiling::OPTIMAL)) }?;
        let vk::MemoryRequirements { size, memory_type_bits, .. } = image.requirements;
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
        let owned = device.own("vkCreateImage", unsafe { device.raw.create_image(info, None) })?;
        // SAFETY: the image was just made.
        Ok(Self { requirements: unsafe { device.image_requirements(owned.raw) }, owned })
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

impl Device {
    /// Refuses an image that the Vulkan driver cannot create and export.
    pub fn check_image(&self, desc: &ImageDesc, tiling: vk::ImageTiling) -> Result<()> {
        let info = desc.create_info(tiling);
        let (shape, format) = (desc.shape(), desc.format());
        let unknown = USAGE_NEEDS.iter().fold(info.usage, |rest, &(usage, _)| rest & !usage);
        if !unknown.is_empty() {
            return Err(Error::unsupported(format!("an image with the usage {unknown:?} cannot be shared")));
        }
        let properties = self.format_properties(info.format);
        let features = match tiling {
            vk::ImageTiling::LINEAR => properties.linear_tiling_features,
            _ => properties.optimal_tiling_features,
        };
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
        self.check_allocation(
            (0..info.mip_levels).fold(0, |sum: u64, level| sum.saturating_add(desc.level_bytes(level))),
        )
    }

    fn exportable_limits(&self, info: &vk::ImageCreateInfo<'_>) -> Result<Option<vk::ImageFormatProperties>> {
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
    /// `image` is a live linear image of this device that matches `desc`, and has this level.
    pub unsafe fn level_layout(&self, image: vk::Image, desc: &ImageDesc, level: u32) -> vk::SubresourceLayout {
        let subresource = vk::ImageSubresource::default().aspect_mask(desc.format().aspect()).mip_level(level);
        // SAFETY: the caller's promise.
        unsafe { self.raw.get_image_subresource_layout(image, subresource) }
    }

    /// A view of all that `desc` asks for.
    pub fn view(self: &Arc<Self>, image: vk::Image, desc: &ImageDesc) -> Result<Owned<vk::ImageView>> {
        self.view_of(image, desc.shape().view_type(), desc.format().to_vk(), desc.subresource_range())
    }

    /// A view of the first level and layer of a colour or depth image.
    pub fn view_2d(
        self: &Arc<Self>,
        image: vk::Image,
        format: vk::Format,
        aspect: vk::ImageAspectFlags,
    ) -> Result<Owned<vk::ImageView>> {
        let range = vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(1).layer_count(1);
        self.view_of(image, vk::ImageViewType::TYPE_2D, format, range)
    }

    fn view_of(
        self: &Arc<Self>,
        image: vk::Image,
        view_type: vk::ImageViewType,
        format: vk::Format,
        range: vk::ImageSubresourceRange,
    ) -> Result<Owned<vk::ImageView>> {
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(view_type)
            .format(format)
            .subresource_range(range);
        // SAFETY: callers pass a live, bound image of this shape and format, with a usage that allows a view.
        self.own("vkCreateImageView", unsafe { self.raw.create_image_view(&info, None) })
    }
}
