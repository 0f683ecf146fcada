//! The two planes of a video frame, each at an offset of our choosing in one allocation.
//!
//! NVIDIA's own layout of a frame that is not disjoint is unknown to CUDA: mapped as one array it is wrong, and a copy
//! from it faults the GPU.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Feature, ImageAspectFlags as Aspect, ImageCreateFlags as Flags};

use super::{Device, Image, Memory};
use crate::error::{Call, Error, Result};

/// Where one plane is.
#[derive(Clone, Copy)]
pub(crate) struct PlanePlace {
    pub image: vk::Image,
    pub aspect: Aspect,
    pub offset: u64,
    pub size: u64,
}

/// One disjoint image or, where the driver cannot share that exactly, an ordinary image for each plane.
pub(crate) struct Planes {
    _images: Vec<Image>,
    pub places: [PlanePlace; 2],
    pub memory_type_bits: u32,
}

impl Planes {
    /// # Safety
    /// `infos` came from [`Device::check_image`], for the planes of a frame of `format`.
    pub unsafe fn new(device: &Arc<Device>, format: vk::Format, infos: [vk::ImageCreateInfo<'_>; 2]) -> Result<Self> {
        // Only a mutable image has views of its planes.
        let whole = infos[0].format(format).flags(Flags::DISJOINT | Flags::MUTABLE_FORMAT);
        // SAFETY: the caller's promise, or the driver has just said that it can.
        let make = |info| unsafe { Image::external(device, info) };
        let (images, aspects) = match device.exports_disjoint(&whole)? {
            true => (vec![make(whole)?], [Aspect::PLANE_0, Aspect::PLANE_1]),
            false => (vec![make(infos[0])?, make(infos[1])?], [Aspect::COLOR; 2]),
        };
        let (mut end, mut memory_type_bits) = (0_u64, u32::MAX);
        let mut is_dedicated_only = false;
        let places = [(0, aspects[0]), (images.len() - 1, aspects[1])].map(|(index, aspect)| {
            let image = images[index].raw();
            let mut plane = vk::ImagePlaneMemoryRequirementsInfo::default().plane_aspect(aspect);
            let info = vk::ImageMemoryRequirementsInfo2::default().image(image);
            let info = if aspect == Aspect::COLOR { info } else { info.push_next(&mut plane) };
            let mut dedicated = vk::MemoryDedicatedRequirements::default();
            let mut needs = vk::MemoryRequirements2::default().push_next(&mut dedicated);
            // SAFETY: the image is alive, and a plane is named just where it is disjoint.
            unsafe { device.raw.get_image_memory_requirements2(&info, &mut needs) };
            let needs = needs.memory_requirements;
            is_dedicated_only |= dedicated.requires_dedicated_allocation == vk::TRUE;
            let offset = end.next_multiple_of(needs.alignment.max(ALIGNMENT));
            (end, memory_type_bits) = (offset + needs.size, memory_type_bits & needs.memory_type_bits);
            PlanePlace { image, aspect, offset, size: needs.size }
        });
        if is_dedicated_only {
            return Err(Error::unsupported(
                "the Vulkan driver cannot put both planes of a video frame in one allocation",
            ));
        }
        Ok(Self { _images: images, places, memory_type_bits })
    }

    /// The bytes to allocate.
    pub fn size(&self) -> u64 {
        (self.places[1].offset + self.places[1].size).next_multiple_of(ALIGNMENT)
    }

    /// # Safety
    /// The planes have no memory yet. `memory` is of `device`, of an allowed type and of this size, and outlives them.
    pub unsafe fn bind(&self, device: &Device, memory: &Memory) -> Result<()> {
        let mut planes = self.places.map(|place| vk::BindImagePlaneMemoryInfo::default().plane_aspect(place.aspect));
        let binds = self.places.iter().zip(&mut planes).map(|(place, plane)| {
            let bind = vk::BindImageMemoryInfo::default().image(place.image).memory(memory.raw());
            if place.aspect == Aspect::COLOR { bind } else { bind.push_next(plane) }.memory_offset(place.offset)
        });
        // SAFETY: the caller's promise, and the offsets are aligned.
        unsafe { device.raw.bind_image_memory2(&Vec::from_iter(binds)) }.call("vkBindImageMemory2")
    }
}

/// Each plane starts as an allocation of its own would, on a large page.
const ALIGNMENT: u64 = 1 << 16;

impl Device {
    fn exports_disjoint(&self, info: &vk::ImageCreateInfo<'_>) -> Result<bool> {
        let needed = Feature::DISJOINT | Feature::SAMPLED_IMAGE | Feature::TRANSFER_SRC | Feature::TRANSFER_DST;
        if self.quirks.garbles_disjoint_planes || !self.format_features(info.format, info.tiling).contains(needed) {
            return Ok(false);
        }
        let Some(vk::ImageFormatProperties { max_extent: most, .. }) = self.exportable_limits(info)? else {
            return Ok(false);
        };
        let vk::Extent3D { width, height, .. } = info.extent;
        if width <= most.width && height <= most.height {
            return Ok(true);
        }
        let limit = format!("{}x{}", most.width, most.height);
        Err(Error::invalid(format!("a video frame of {width}x{height} is over the Vulkan driver's limit of {limit}")))
    }
}
