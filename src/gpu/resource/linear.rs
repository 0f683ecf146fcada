//! Maps an image into the back end as rows in linear memory.
#![allow(unsafe_code)]

use ash::vk;

use crate::{
    backend::{ExportedMemory, Handle, Level, Place},
    error::{Error, Result},
    gpu::Context,
    types::{Format, ImageDesc, Shape},
    vulkan,
};

/// # Safety
/// `raw` is a live image of this device that matches `desc`, and is bound to `memory` at `offset`.
pub(super) unsafe fn map_linear(
    context: &Context,
    desc: &ImageDesc,
    raw: vk::Image,
    memory: ExportedMemory,
    offset: u64,
) -> Result<(Handle, Vec<Level>)> {
    let device = &context.vulkan;
    // SAFETY: the caller's promise.
    let size = unsafe { device.image_requirements(raw) }.size;
    let twin =
        (context.tiling(desc) == vk::ImageTiling::OPTIMAL).then(|| linear_twin(context, desc, size)).transpose()?;
    let (raw, desc) = twin.as_ref().map_or((raw, desc), |(twin, desc)| (twin.raw(), desc));
    let mapping = context.compute.map_bytes(memory, offset, size)?;
    let level = |level| {
        // SAFETY: the image or its twin is linear, and has this level.
        let layout = unsafe { device.level_layout(raw, desc.format().aspect(), level) };
        let slice_pitch = match desc.shape() {
            Shape::D3 => layout.depth_pitch,
            _ if desc.layers() > 1 => layout.array_pitch,
            // Vulkan leaves the other pitches undefined.
            _ => layout.row_pitch * u64::from(desc.level_blocks(level)[1]),
        };
        let place = Place::Pitched { address: mapping.raw + layout.offset, row_pitch: layout.row_pitch, slice_pitch };
        Level { place, extent: desc.level_extent(level) }
    };
    let levels = (0..desc.levels()).map(level).collect();
    Ok((mapping, levels))
}

/// A colour image with the layout of one of lavapipe's depth images, which Vulkan does not let anyone ask for.
fn linear_twin(context: &Context, depth: &ImageDesc, size: u64) -> Result<(vulkan::Image, ImageDesc)> {
    let format = if depth.format() == Format::D16Unorm { Format::R16Unorm } else { Format::R32Float };
    let desc = ImageDesc::new(depth.shape(), format, depth.extent()).with_levels(depth.levels());
    let info = context.vulkan.check_image(&desc, vk::ImageTiling::LINEAR)?;
    // SAFETY: that was the check.
    let twin = unsafe { vulkan::Image::external(&context.vulkan, info) }?;
    // SAFETY: a description gives no disjoint image.
    if unsafe { twin.requirements() }.size != size {
        return Err(Error::unsupported(format!("this lavapipe does not lay a {} image out in rows", depth.format())));
    }
    Ok((twin, desc))
}
