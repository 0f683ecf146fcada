//! Vulkan's side of a case, recorded as an engine would record it.

use vkcuda::{
    Buffer, Image, ash,
    ash::vk::{self, ImageLayout as Layout},
};

/// A command buffer that is recording. Its queue holds whatever its methods are given, and their ranges are in bounds.
#[derive(Clone, Copy)]
pub struct Commands<'a>(pub &'a ash::Device, pub vk::CommandBuffer);

fn layers(image: &Image, level: u32) -> vk::ImageSubresourceLayers {
    let (aspect_mask, layer_count) = (image.desc().format().aspect(), image.desc().layers());
    vk::ImageSubresourceLayers { aspect_mask, mip_level: level, base_array_layer: 0, layer_count }
}

fn extent(image: &Image, level: u32) -> vk::Extent3D {
    let [width, height, depth] = image.desc().level_extent(level);
    vk::Extent3D { width, height, depth: if image.desc().shape().has_layers() { 1 } else { depth } }
}

fn region(image: &Image, level: u32, offset: usize) -> [vk::BufferImageCopy; 1] {
    let region = vk::BufferImageCopy::default().buffer_offset(offset as u64);
    [region.image_subresource(layers(image, level)).image_extent(extent(image, level))]
}

impl Commands<'_> {
    fn barrier(self, global: &[vk::MemoryBarrier<'_>], images: &[vk::ImageMemoryBarrier<'_>]) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the type's rule.
        unsafe { self.0.cmd_pipeline_barrier(self.1, all, all, Default::default(), global, &[], images) }
    }

    /// Runs `record` with the image in `layout`, and puts it back in its resting one.
    pub fn in_layout(self, image: &Image, layout: Layout, record: impl FnOnce()) {
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image.raw())
            .subresource_range(image.desc().subresource_range());
        let resting = image.desc().resting_layout();
        self.barrier(&[], &[barrier.old_layout(resting).new_layout(layout)]);
        record();
        self.barrier(&[], &[barrier.old_layout(layout).new_layout(resting)]);
    }

    /// The image is in `TRANSFER_SRC_OPTIMAL`.
    pub fn read_level(self, image: &Image, level: u32, (to, offset): (&Buffer<u8>, usize)) {
        let (layout, region) = (Layout::TRANSFER_SRC_OPTIMAL, region(image, level, offset));
        // SAFETY: the type's rule.
        unsafe { self.0.cmd_copy_image_to_buffer(self.1, image.raw(), layout, to.raw(), &region) }
    }

    /// The image is in `TRANSFER_DST_OPTIMAL`.
    pub fn write_level(self, image: &Image, level: u32, (from, offset): (&Buffer<u8>, usize)) {
        let (layout, region) = (Layout::TRANSFER_DST_OPTIMAL, region(image, level, offset));
        // SAFETY: the type's rule.
        unsafe { self.0.cmd_copy_buffer_to_image(self.1, from.raw(), image.raw(), layout, &region) }
    }

    /// Converts every level of `from` into `to`, which differs only in its format. The queue is a graphics one.
    pub fn convert(self, from: &Image, to: &Image) {
        let (source, target) = (Layout::TRANSFER_SRC_OPTIMAL, Layout::TRANSFER_DST_OPTIMAL);
        // NVIDIA's blit rounds some layers' numbers down when a region has many, so each gets one of its own.
        let blit = |level, base_array_layer| {
            let vk::Extent3D { width, height, depth } = extent(from, level);
            let corners = [Default::default(), vk::Offset3D { x: width as i32, y: height as i32, z: depth as i32 }];
            let layer = vk::ImageSubresourceLayers { base_array_layer, layer_count: 1, ..layers(from, level) };
            vk::ImageBlit { src_subresource: layer, src_offsets: corners, dst_subresource: layer, dst_offsets: corners }
        };
        let each_layer = |level| (0..from.desc().layers()).map(move |layer| blit(level, layer));
        let blits: Vec<_> = (0..from.desc().levels()).flat_map(each_layer).collect();
        self.in_layout(from, source, || {
            // SAFETY: the type's rule, and every driver with BC formats can blit from them to floats.
            self.in_layout(to, target, || unsafe {
                self.0.cmd_blit_image(self.1, from.raw(), source, to.raw(), target, &blits, vk::Filter::NEAREST);
            });
        });
    }

    /// Copies `size` bytes, after every command so far.
    pub fn copy_bytes(self, from: (&Buffer<u8>, usize), to: (&Buffer<u8>, usize), size: usize) {
        let region = vk::BufferCopy { src_offset: from.1 as u64, dst_offset: to.1 as u64, size: size as u64 };
        self.barrier(&[Default::default()], &[]);
        // SAFETY: the type's rule.
        unsafe { self.0.cmd_copy_buffer(self.1, from.0.raw(), to.0.raw(), &[region]) }
    }
}
