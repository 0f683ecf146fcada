//! All that vulkano needs to share with CUDA: a device that vkcuda borrows, and wrappers for its resources.

use std::sync::Arc;

use anyhow::{Context, Result};
use vkcuda::{BorrowedQueue, Gpu, ash, bytemuck::Pod};
use vulkano::{
    VulkanObject,
    buffer::{BufferCreateInfo, BufferUsage, Subbuffer, sys::RawBuffer},
    command_buffer::{
        AutoCommandBufferBuilder, ClearColorImageInfo, CommandBufferUsage, allocator::CommandBufferAllocator,
    },
    device::{Device, DeviceCreateInfo, DeviceExtensions, DeviceFeatures, Queue, QueueCreateInfo, QueueFlags},
    image::{Image, ImageCreateInfo, ImageUsage, sys::RawImage},
    instance::Instance,
};

/// Creates a device on the GPU that CUDA knows, with these extensions as well as vkcuda's, and lends it.
pub fn open(instance: &Arc<Instance>, extensions: DeviceExtensions) -> Result<(Arc<Queue>, Gpu)> {
    // SAFETY: both crates load the system's Vulkan loader. The `Gpu`'s owner will keep the instance alive.
    let (raw_instance, requirements) = unsafe {
        let entry = ash::Entry::load()?;
        let raw_instance = ash::Instance::load(entry.static_fn(), instance.handle());
        (raw_instance.clone(), Gpu::builder().cpu_fallback(true).requirements(&entry, &raw_instance)?)
    };
    let physical = instance.enumerate_physical_devices()?.find(|it| it.handle() == requirements.physical_device());
    let physical = physical.context("vulkano does not list the device that runs the kernels")?;
    let can_do_all = QueueFlags::GRAPHICS | QueueFlags::COMPUTE;
    let family = physical.queue_family_properties().iter().position(|it| it.queue_flags.contains(can_do_all));
    let queue_family_index = family.context("the device cannot draw")? as u32;
    let needed = DeviceExtensions::from_iter(requirements.extensions().iter().filter_map(|name| name.to_str().ok()));
    let info = DeviceCreateInfo {
        queue_create_infos: vec![QueueCreateInfo { queue_family_index, ..Default::default() }],
        enabled_extensions: extensions | needed,
        enabled_features: DeviceFeatures { timeline_semaphore: true, ..DeviceFeatures::empty() },
        ..Default::default()
    };
    let (device, mut queues) = Device::new(physical, info)?;
    let queue = queues.next().context("the device has no queue")?;

    let lent = queue.clone();
    let hook = BorrowedQueue::new(queue_family_index, move |submit| lent.with(|_locked| submit(lent.handle())));
    // SAFETY: the device is as required, the hook holds the queue's lock, and the owner keeps the device alive.
    let gpu = unsafe {
        let raw_device = ash::Device::load(raw_instance.fp_v1_0(), device.handle());
        requirements.with_owner(device).borrow(&raw_device, hook)
    }?;
    println!("The kernels run on the {} back end", gpu.backend());
    Ok((queue, gpu))
}

/// # Safety
/// `shared` is of this device and has this usage. It outlives vulkano's work, which uses it only while a queue holds it.
pub unsafe fn wrap_buffer<T: Pod>(
    device: &Arc<Device>,
    shared: &vkcuda::Buffer<T>,
    usage: BufferUsage,
) -> Subbuffer<[u8]> {
    let info = BufferCreateInfo { size: shared.size_bytes(), usage, ..Default::default() };
    // SAFETY: the caller's promise, and vkcuda has bound the memory.
    Subbuffer::new(Arc::new(unsafe {
        RawBuffer::from_handle_borrowed(device.clone(), shared.raw(), info).assume_bound()
    }))
}

/// # Safety
/// As for [`wrap_buffer`]. It is a sampled 2D image of one level that rests in `SHADER_READ_ONLY_OPTIMAL`, which is where
/// vulkano keeps such an image.
pub unsafe fn wrap_texture(
    queue: &Queue,
    allocator: Arc<dyn CommandBufferAllocator>,
    shared: &vkcuda::Image,
) -> Result<Arc<Image>> {
    let info = ImageCreateInfo {
        format: shared.desc().format().to_vk().try_into().ok().context("vulkano lacks the format")?,
        extent: shared.desc().extent(),
        usage: ImageUsage::SAMPLED | ImageUsage::TRANSFER_DST,
        ..Default::default()
    };
    // SAFETY: the caller's promise, and vkcuda has bound the memory.
    let image =
        Arc::new(unsafe { RawImage::from_handle_borrowed(queue.device().clone(), shared.raw(), info)?.assume_bound() });
    // vulkano starts the first use that it records from the layout `Undefined`, which would discard a kernel's work.
    // This one is never submitted.
    AutoCommandBufferBuilder::primary(allocator, queue.queue_family_index(), CommandBufferUsage::OneTimeSubmit)
        .and_then(|mut unused| {
            unused.clear_color_image(ClearColorImageInfo::image(image.clone()))?;
            unused.build()
        })?;
    Ok(image)
}
