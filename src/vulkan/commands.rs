//! The barriers and copies that are recorded in a command buffer.
#![allow(unsafe_code)]

use ash::vk;

use crate::types::ImageDesc;

const ALL_COMMANDS: vk::PipelineStageFlags = vk::PipelineStageFlags::ALL_COMMANDS;
const ANY_ACCESS: vk::AccessFlags =
    vk::AccessFlags::from_raw(vk::AccessFlags::MEMORY_READ.as_raw() | vk::AccessFlags::MEMORY_WRITE.as_raw());

/// The reads of core Vulkan. As the source of a barrier they mean nothing, but cost time on NVIDIA GPUs.
const READS: vk::AccessFlags = {
    use vk::AccessFlags as A;
    A::from_raw(
        A::INDIRECT_COMMAND_READ.as_raw()
            | A::INDEX_READ.as_raw()
            | A::VERTEX_ATTRIBUTE_READ.as_raw()
            | A::UNIFORM_READ.as_raw()
            | A::INPUT_ATTACHMENT_READ.as_raw()
            | A::SHADER_READ.as_raw()
            | A::COLOR_ATTACHMENT_READ.as_raw()
            | A::DEPTH_STENCIL_ATTACHMENT_READ.as_raw()
            | A::TRANSFER_READ.as_raw()
            | A::HOST_READ.as_raw()
            | A::MEMORY_READ.as_raw(),
    )
};

/// The access masks of a barrier, from and to. On NVIDIA GPUs each barrier to any access costs time, so a transfer
/// between queue families leaves out the mask that Vulkan ignores in its half.
#[derive(Clone, Copy)]
pub(crate) struct Access(vk::AccessFlags, vk::AccessFlags);

impl Access {
    const ANY: Self = Self(vk::AccessFlags::MEMORY_WRITE, ANY_ACCESS);
    pub const ACQUIRE: Self = Self(vk::AccessFlags::NONE, ANY_ACCESS);
    pub const RELEASE: Self = Self(vk::AccessFlags::MEMORY_WRITE, vk::AccessFlags::NONE);
    /// For acquires that one [`Commands::order`] follows.
    pub const NONE: Self = Self(vk::AccessFlags::NONE, vk::AccessFlags::NONE);

    /// For an acquire that needs no further barrier before `work`.
    pub fn acquire_for(work: Work) -> Self {
        let [reads, writes] = work.accesses();
        Self(vk::AccessFlags::NONE, reads | writes)
    }
}

/// What lies on one side of a barrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Work {
    #[default]
    Any,
    /// Nothing that the barrier has to care for.
    Nothing,
    ComputeShader,
    /// A CUDA kernel. Nothing says in which stage it runs.
    Kernel,
    Copy,
    /// An engine's commands, which make only these accesses.
    Stated(vk::AccessFlags),
}

impl Work {
    /// Its reads and its writes.
    fn accesses(self) -> [vk::AccessFlags; 2] {
        match self {
            Self::Any => [vk::AccessFlags::MEMORY_READ, vk::AccessFlags::MEMORY_WRITE],
            Self::Nothing => [vk::AccessFlags::NONE; 2],
            Self::ComputeShader | Self::Kernel => [vk::AccessFlags::SHADER_READ, vk::AccessFlags::SHADER_WRITE],
            Self::Copy => [vk::AccessFlags::TRANSFER_READ, vk::AccessFlags::TRANSFER_WRITE],
            Self::Stated(accesses) => [accesses, accesses & !READS],
        }
    }
}

/// Barriers that order everything before them with everything after.
#[derive(Default)]
pub(crate) struct Barriers {
    pub images: Vec<vk::ImageMemoryBarrier<'static>>,
    pub buffers: Vec<vk::BufferMemoryBarrier<'static>>,
}

impl Barriers {
    pub fn clear(&mut self) {
        self.images.clear();
        self.buffers.clear();
    }

    /// `layouts` and `families` are from and to.
    #[inline]
    pub fn add_image(
        &mut self,
        image: vk::Image,
        aspect: vk::ImageAspectFlags,
        layouts: [vk::ImageLayout; 2],
        families: [u32; 2],
        access: Access,
    ) {
        self.images.push(image_barrier(image, aspect, layouts, families, access));
    }

    pub fn add_buffer(&mut self, buffer: vk::Buffer, [from, to]: [u32; 2], access: Access) {
        self.buffers.push(vk::BufferMemoryBarrier {
            src_access_mask: access.0,
            dst_access_mask: access.1,
            src_queue_family_index: from,
            dst_queue_family_index: to,
            buffer,
            size: vk::WHOLE_SIZE,
            ..Default::default()
        });
    }
}

fn image_barrier(
    image: vk::Image,
    aspect: vk::ImageAspectFlags,
    [old_layout, new_layout]: [vk::ImageLayout; 2],
    [from, to]: [u32; 2],
    access: Access,
) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier {
        src_access_mask: access.0,
        dst_access_mask: access.1,
        old_layout,
        new_layout,
        src_queue_family_index: from,
        dst_queue_family_index: to,
        image,
        subresource_range: whole(aspect),
        ..Default::default()
    }
}

/// Every level and layer, also those that were allocated but not asked for.
fn whole(aspect: vk::ImageAspectFlags) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspect)
        .level_count(vk::REMAINING_MIP_LEVELS)
        .layer_count(vk::REMAINING_ARRAY_LAYERS)
}

/// A command buffer that is recording, outside a render pass.
#[derive(Clone, Copy)]
pub(crate) struct Commands<'a> {
    pub device: &'a ash::Device,
    pub raw: vk::CommandBuffer,
    _is_recording: (),
}

impl<'a> Commands<'a> {
    /// # Safety
    /// `raw` is of `device`, and is recording outside a render pass, on this thread alone, while the result is used.
    pub unsafe fn new(device: &'a ash::Device, raw: vk::CommandBuffer) -> Self {
        Self { device, raw, _is_recording: () }
    }

    /// # Safety
    /// What they name is of this device and outlives the work, and images are in their old layouts.
    pub unsafe fn barriers(self, barriers: &Barriers) {
        if !barriers.images.is_empty() || !barriers.buffers.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.barrier(ALL_COMMANDS, &[], &barriers.buffers, &barriers.images) };
        }
    }

    /// Changes an image's layout within its queue family.
    ///
    /// # Safety
    /// As for [`Commands::barriers`].
    pub unsafe fn transition(self, image: vk::Image, aspect: vk::ImageAspectFlags, layouts: [vk::ImageLayout; 2]) {
        let barrier = image_barrier(image, aspect, layouts, [vk::QUEUE_FAMILY_IGNORED; 2], Access::ANY);
        // SAFETY: the caller's promise.
        unsafe { self.barrier(ALL_COMMANDS, &[], &[], &[barrier]) };
    }

    /// Puts `next` after all earlier commands, and lets it see what `last` wrote and what has been acquired. One such
    /// barrier serves any number of resources.
    pub fn order(self, last: Work, next: Work) {
        let stage = if next == Work::ComputeShader { vk::PipelineStageFlags::COMPUTE_SHADER } else { ALL_COMMANDS };
        let ([_, written], [reads, writes]) = (last.accesses(), next.accesses());
        let barrier = vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(reads | writes);
        // SAFETY: it names nothing.
        unsafe { self.barrier(stage, &[barrier], &[], &[]) };
    }

    /// Makes every write so far visible to later commands and, once the work has finished, to the host.
    pub fn flush_writes(self) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(ANY_ACCESS | vk::AccessFlags::HOST_READ);
        // SAFETY: it names nothing.
        unsafe { self.barrier(ALL_COMMANDS | vk::PipelineStageFlags::HOST, &[barrier], &[], &[]) };
    }

    /// # Safety
    /// As for [`Commands::barriers`].
    unsafe fn barrier(
        self,
        before: vk::PipelineStageFlags,
        global: &[vk::MemoryBarrier<'_>],
        buffers: &[vk::BufferMemoryBarrier<'_>],
        images: &[vk::ImageMemoryBarrier<'_>],
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.raw,
                ALL_COMMANDS,
                before,
                Default::default(),
                global,
                buffers,
                images,
            )
        }
    }

    /// Zeroes an image.
    ///
    /// # Safety
    /// It is of this device, is not compressed, is in `GENERAL`, and outlives the work.
    pub unsafe fn clear_image(self, image: vk::Image, aspect: vk::ImageAspectFlags) {
        let (layout, range) = (vk::ImageLayout::GENERAL, [whole(aspect)]);
        // SAFETY: the caller's promise.
        unsafe {
            if aspect == vk::ImageAspectFlags::DEPTH {
                self.device.cmd_clear_depth_stencil_image(self.raw, image, layout, &Default::default(), &range);
            } else {
                self.device.cmd_clear_color_image(self.raw, image, layout, &Default::default(), &range);
            }
        }
    }

    /// Zeroes a buffer.
    ///
    /// # Safety
    /// The buffer is of this device and outlives the work, and its size is a multiple of four.
    pub unsafe fn clear_buffer(self, buffer: vk::Buffer) {
        // SAFETY: the caller's promise.
        unsafe { self.device.cmd_fill_buffer(self.raw, buffer, 0, vk::WHOLE_SIZE, 0) }
    }

    /// Copies `size` bytes, each side from its own offset.
    ///
    /// # Safety
    /// Both buffers are of this device, have these bytes, and outlive the work.
    pub unsafe fn copy_buffer(self, from: (vk::Buffer, u64), to: (vk::Buffer, u64), size: u64) {
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size };
        // SAFETY: the caller's promise.
        unsafe { self.device.cmd_copy_buffer(self.raw, from.0, to.0, &[region]) }
    }

    /// # Safety
    /// Both images are of this device, are in `GENERAL`, allow this copy, and outlive the work.
    pub unsafe fn copy_image(self, from: vk::Image, to: vk::Image, region: vk::ImageCopy) {
        let general = vk::ImageLayout::GENERAL;
        // SAFETY: the caller's promise.
        unsafe { self.device.cmd_copy_image(self.raw, from, general, to, general, &[region]) }
    }

    /// # Safety
    /// Both are of this device, hold the region, and outlive the work. The image is in `GENERAL`.
    pub unsafe fn copy_to_image(self, from: vk::Buffer, to: vk::Image, region: vk::BufferImageCopy) {
        // SAFETY: the caller's promise.
        unsafe { self.device.cmd_copy_buffer_to_image(self.raw, from, to, vk::ImageLayout::GENERAL, &[region]) }
    }

    /// # Safety
    /// Both are of this device, hold the region, and outlive the work. The image is in `GENERAL`.
    pub unsafe fn copy_from_image(self, from: vk::Image, to: vk::Buffer, region: vk::BufferImageCopy) {
        // SAFETY: the caller's promise.
        unsafe { self.device.cmd_copy_image_to_buffer(self.raw, from, vk::ImageLayout::GENERAL, to, &[region]) }
    }
}

impl ImageDesc {
    /// One whole level, tightly packed at the start of a buffer.
    pub(crate) fn level_region(&self, level: u32) -> vk::BufferImageCopy {
        vk::BufferImageCopy::default().image_extent(self.vulkan_extent(level)).image_subresource(
            vk::ImageSubresourceLayers {
                aspect_mask: self.format().aspect(),
                mip_level: level,
                base_array_layer: 0,
                layer_count: self.layers(),
            },
        )
    }

    pub(crate) fn vulkan_extent(&self, level: u32) -> vk::Extent3D {
        let [width, height, depth] = self.level_extent(level);
        vk::Extent3D { width, height, depth: if self.shape().has_layers() { 1 } else { depth } }
    }
}
