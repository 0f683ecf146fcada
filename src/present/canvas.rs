//! The images of its own that the present pass writes.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;

use crate::{
    error::{Error, Result},
    gpu::{Context, Readback, resources},
    sync::{Point, QueueLane, Submission},
    types::{Format, ImageDesc},
    vulkan::{self, Commands, Device, HostBuffer, Memory, Owned},
};

pub(super) const COLOUR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

pub(super) struct Canvas {
    view: Owned<vk::ImageView>,
    image: vulkan::Image,
    _memory: Memory,
    desc: ImageDesc,
    /// Whether it is in `GENERAL` and holds a frame, once the submitted work has finished.
    pub is_drawn: bool,
}

impl Canvas {
    /// Makes sure that `place` holds a canvas of `size`, and gives its image and view. One of another size is freed
    /// after `last_use`.
    pub fn prepare(
        place: &mut Option<Self>,
        context: &Context,
        last_use: Point,
        format: Format,
        size: [u32; 2],
    ) -> Result<(vk::Image, vk::ImageView)> {
        let handles = |canvas: &Self| (canvas.image(), canvas.view.raw);
        if let Some(canvas) = place.as_ref().filter(|canvas| canvas.size() == size) {
            return Ok(handles(canvas));
        }
        let new = context.allocating(|| Self::new(&context.vulkan, format, size))?;
        if let Some(old) = place.take() {
            context.graveyard.retire(last_use, old);
        }
        Ok(handles(place.insert(new)))
    }

    fn new(device: &Arc<Device>, format: Format, [width, height]: [u32; 2]) -> Result<Self> {
        let usage = vk::ImageUsageFlags::STORAGE | vk::ImageUsageFlags::SAMPLED;
        let desc = ImageDesc::new_2d(format, width, height).with_usage(usage);
        if !matches!(format, Format::Rgba8Unorm | Format::Rgba32Float) {
            return Err(Error::unsupported(format!("a canvas cannot be {format}")));
        }
        // SAFETY: every device can store to and sample these two formats.
        let (image, memory) = unsafe { vulkan::Image::private(device, &desc) }?;
        // SAFETY: the image is of this format, is bound, and has the usage `STORAGE`.
        let view = unsafe { device.view(image.raw(), &vulkan::View::first_2d(format.to_vk(), COLOUR)) }?;
        Ok(Self { view, image, _memory: memory, desc, is_drawn: false })
    }

    pub fn image(&self) -> vk::Image {
        self.image.raw()
    }

    pub fn size(&self) -> [u32; 2] {
        self.desc.size()
    }

    /// # Safety
    /// The canvas is in `GENERAL`, `buffer` has room for it, and both live until the commands have finished.
    pub unsafe fn copy_to_host(&self, commands: Commands<'_>, buffer: &HostBuffer) {
        commands.flush_writes();
        // SAFETY: the caller's promise.
        unsafe { commands.copy_from_image(self.image(), buffer.raw(), self.desc.level_region(0)) };
        commands.flush_writes();
    }

    /// Submits a copy to staging memory.
    ///
    /// # Safety
    /// The canvas has been drawn on `lane`, and lives until that lane's work has finished.
    pub unsafe fn start_read(&self, context: &Arc<Context>, lane: &mut QueueLane) -> Result<Readback> {
        let len = self.desc.level_bytes(0) as usize;
        let mut staging = context.staging(len)?;
        let submission = Submission { label: "read pixels", ..Submission::default() };
        let point = lane.turn(resources(&[]), submission, |commands| {
            // SAFETY: the caller's promise, and the block is long enough and is kept until the point.
            unsafe { self.copy_to_host(commands, &staging) };
            Ok(())
        })?;
        staging.keep_until(point);
        Ok(Readback::of(context, (staging, point), len))
    }

    /// Copies the bytes. Unlike a blit, this converts nothing and applies no sRGB curve.
    ///
    /// # Safety
    /// `to` has the canvas's size and bytes a texel. Both are in `GENERAL`, and live until the commands have finished.
    pub unsafe fn copy_to_image(&self, commands: Commands<'_>, to: vk::Image) {
        let (whole, layout) = (self.desc.level_region(0), vk::ImageLayout::GENERAL);
        let region = vk::ImageCopy::default()
            .src_subresource(whole.image_subresource)
            .dst_subresource(whole.image_subresource)
            .extent(whole.image_extent);
        commands.flush_writes();
        // SAFETY: the caller's promise.
        unsafe { commands.device.cmd_copy_image(commands.raw, self.image(), layout, to, layout, &[region]) }
    }
}

/// Describes a frame in any of the swapchain formats, which all have four bytes a pixel.
pub(super) fn frame_desc([width, height]: [u32; 2]) -> ImageDesc {
    ImageDesc::new_2d(Format::Rgba8Unorm, width, height)
}

/// Host memory for a frame.
pub(super) fn host_frame(device: &Arc<Device>, size: [u32; 2]) -> Result<HostBuffer> {
    HostBuffer::new(device, frame_desc(size).level_bytes(0) as usize)
}
