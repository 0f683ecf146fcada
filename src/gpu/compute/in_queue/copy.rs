//! A scope's copy, as one of Vulkan's commands.
#![allow(unsafe_code)]

use ash::vk;

use crate::{
    error::{Error, Result},
    gpu::compute::{
        copy::{BufferHome, Bytes, Span, Texels},
        scope::not_in_queue,
    },
    types::Shape,
    vulkan::Commands,
};

#[derive(Clone, Copy)]
pub(super) enum VulkanCopy {
    Buffers(BufferHome, BufferHome, u64),
    Images(vk::Image, vk::Image, vk::ImageCopy),
    ToImage(vk::Buffer, vk::Image, vk::BufferImageCopy),
    FromImage(vk::Image, vk::Buffer, vk::BufferImageCopy),
}

impl VulkanCopy {
    /// Of two spans that a stream would accept.
    pub fn new(from: Span, to: Span) -> Result<Self> {
        check_side(from, true)?;
        check_side(to, false)?;
        Ok(match (from, to) {
            (Span::Bytes(from), Span::Bytes(to)) => Self::Buffers(home(&from)?, home(&to)?, from.len),
            (Span::Bytes(from), Span::Texels(to)) => {
                Self::ToImage(home(&from)?.buffer, to.home.image, rows(&from, &to)?)
            }
            (Span::Texels(from), Span::Bytes(to)) => {
                Self::FromImage(from.home.image, home(&to)?.buffer, rows(&to, &from)?)
            }
            (Span::Texels(from), Span::Texels(to)) => {
                if from.home.shape.is_1d() != to.home.shape.is_1d() {
                    return Err(not_in_queue("copies between a 1D image and one of another shape"));
                }
                let ((src_subresource, src_offset, one), (dst_subresource, dst_offset, other)) =
                    (part(&from), part(&to));
                // Layers on one side may be a volume's depth on the other.
                let extent = vk::Extent3D { depth: one.depth.max(other.depth), ..one };
                let region = vk::ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent };
                Self::Images(from.home.image, to.home.image, region)
            }
        })
    }

    /// # Safety
    /// Both sides outlive the work, and images are in `GENERAL`.
    pub unsafe fn record(&self, commands: Commands<'_>) {
        // SAFETY: the caller's promise, and the copy is one that Vulkan allows.
        unsafe {
            match *self {
                Self::Buffers(from, to, len) => {
                    commands.copy_buffer((from.buffer, from.offset), (to.buffer, to.offset), len);
                }
                Self::Images(from, to, region) => commands.copy_image(from, to, region),
                Self::ToImage(from, to, region) => commands.copy_to_image(from, to, region),
                Self::FromImage(from, to, region) => commands.copy_from_image(from, to, region),
            }
        }
    }
}

fn home(bytes: &Bytes) -> Result<BufferHome> {
    bytes.home.ok_or_else(|| not_in_queue("copies of the program's own device memory"))
}

fn check_side(span: Span, is_source: bool) -> Result<()> {
    let (of_image, of_buffer) = match is_source {
        true => (vk::ImageUsageFlags::TRANSFER_SRC, vk::BufferUsageFlags::TRANSFER_SRC),
        false => (vk::ImageUsageFlags::TRANSFER_DST, vk::BufferUsageFlags::TRANSFER_DST),
    };
    let is_allowed = match span {
        // Only a graphics queue can, and only with values from 0 to 1.
        Span::Texels(texels) if texels.format.is_depth() => return Err(not_in_queue("copies of depth images")),
        Span::Texels(texels) => texels.home.usage.contains(of_image),
        Span::Bytes(bytes) => home(&bytes)?.usage.contains(of_buffer),
    };
    if is_allowed {
        return Ok(());
    }
    Err(Error::unsupported(format!("a copy in a queue needs the usage {of_image:?}, which the resource lacks"))
        .with_remedy("create it with that usage, or use a stream"))
}

fn part(texels: &Texels) -> (vk::ImageSubresourceLayers, vk::Offset3D, vk::Extent3D) {
    let ([x, y, z], [width, height, depth]) = (texels.origin, texels.extent);
    let ([z, depth], [base_array_layer, layer_count]) =
        if texels.home.shape == Shape::D3 { ([z, depth], [0, 1]) } else { ([0, 1], [z, depth]) };
    let (aspect_mask, mip_level) = (texels.format.aspect(), texels.home.level);
    let [x, y, z] = [x, y, z].map(u32::cast_signed);
    let layers = vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count };
    (layers, vk::Offset3D { x, y, z }, vk::Extent3D { width, height, depth })
}

fn rows(bytes: &Bytes, texels: &Texels) -> Result<vk::BufferImageCopy> {
    let (block, buffer_offset, pitch) = (texels.format.block_bytes().into(), home(bytes)?.offset, bytes.row_pitch);
    if !buffer_offset.is_multiple_of(block) || pitch.is_some_and(|pitch| !pitch.is_multiple_of(block)) {
        return Err(not_in_queue(format_args!("copies whose offset or row pitch is not a multiple of {block} bytes")));
    }
    let (image_subresource, image_offset, image_extent) = part(texels);
    // A pitch is below 2^31, and a block has at least as many bytes as it is wide.
    let buffer_row_length = pitch.map_or(0, |pitch| (pitch / block) as u32 * texels.format.block_side());
    let buffer_image_height = 0;
    Ok(vk::BufferImageCopy {
        buffer_offset,
        buffer_row_length,
        buffer_image_height,
        image_subresource,
        image_offset,
        image_extent,
    })
}
