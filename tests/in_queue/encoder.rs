//! Kernels in a command buffer of the caller's. The stand-in drivers in `tests/injection` check what is recorded.

use vkcuda::{
    Backend, ErrorKind, Gpu, QueueKind, Result,
    ash::vk::{self, BufferUsageFlags, ImageLayout, ImageUsageFlags},
};

use crate::{
    common::assert_fails,
    rig::{PICTURE, Rig, painted},
};

/// Memory that cannot be exported.
fn allocate(gpu: &Gpu, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
    let mut address = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).push_next(&mut address);
    // SAFETY: the type is one that the resource allows.
    Ok(unsafe { gpu.device().allocate_memory(&info.memory_type_index(needs.memory_type_bits.trailing_zeros()), None) }?)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn kernels_run_between_the_engines_commands_on_its_own_resources() -> Result<()> {
    let Rig { kernels, gpu, stream, .. } = &mut Rig::new(Backend::Cuda)?;
    let (device, resting) = (gpu.device(), ImageLayout::TRANSFER_SRC_OPTIMAL);
    let desc = PICTURE.with_usage(ImageUsageFlags::STORAGE).with_resting_layout(resting);
    let usage = BufferUsageFlags::SHADER_DEVICE_ADDRESS | BufferUsageFlags::TRANSFER_DST;
    let (image_info, buffer_info) =
        (gpu.image_create_info(&desc)?, vk::BufferCreateInfo::default().size(4).usage(usage));
    let (mut queue, mut encoder) = (gpu.queue(QueueKind::Graphics)?, gpu.encoder()?);
    let (out, free) = (gpu.buffer::<u8>(painted(0).len(), Default::default())?, gpu.buffer(1, Default::default())?);
    // SAFETY: plain Vulkan, which the layer checks. Everything lives until the queue has been waited for.
    unsafe {
        let (raw_image, raw_buffer) =
            (device.create_image(&image_info, None)?, device.create_buffer(&buffer_info, None)?);
        let needs =
            [device.get_image_memory_requirements(raw_image), device.get_buffer_memory_requirements(raw_buffer)];
        let memories = [allocate(gpu, needs[0])?, allocate(gpu, needs[1])?];
        device.bind_image_memory(raw_image, memories[0], 0)?;
        device.bind_buffer_memory(raw_buffer, memories[1], 0)?;
        let (image, word) =
            (gpu.unshared_image(raw_image, &image_info, &desc)?, gpu.unshared_buffer(raw_buffer, &buffer_info)?);
        assert_fails(stream.scope(|cuda| cuda.image(&image).map(drop)), ErrorKind::OutOfTurn, &["not shared"]);

        queue.record(&[&out], |device, commands| {
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            let first = vk::ImageMemoryBarrier::default().image(raw_image).new_layout(resting);
            let first = first.subresource_range(desc.subresource_range());
            device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &[first]);
            device.cmd_fill_buffer(commands, raw_buffer, 0, 4, 100);
            let unheld = encoder.scope(commands, |cuda| kernels.step(cuda, &word, 9).and(kernels.step(cuda, &free, 1)));
            assert_fails(unheld, ErrorKind::OutOfTurn, &["no queue holds"]);
            encoder.scope(commands, |cuda| {
                kernels.step(cuda, &word, 7).and_then(|()| kernels.paint(cuda, &image, &word))
            })?;
            let layers = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
            let region = vk::BufferImageCopy::default().image_subresource(layers).image_extent(image_info.extent);
            device.cmd_copy_image_to_buffer(commands, raw_image, resting, out.raw(), &[region]);
            Ok(())
        })?;
        assert!(out.read(..)? == painted(307));
        queue.wait()?;
        drop((image, word));
        device.destroy_image(raw_image, None);
        device.destroy_buffer(raw_buffer, None);
        memories.into_iter().for_each(|memory| device.free_memory(memory, None));
    }
    Ok(())
}
