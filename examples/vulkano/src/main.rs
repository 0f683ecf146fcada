//! A vulkano program whose vertex buffer and texture CUDA animates. `sharing.rs` is the part to copy.
//!
//! `--frames N` stops it, and `--output FILE.png` draws with no window.

mod flag;
mod sharing;

use std::{path::PathBuf, sync::Arc, time::Instant};

use anyhow::Result;
use flag::Flag;
use vulkano::{
    Validated, VulkanError, VulkanLibrary,
    buffer::{Buffer, BufferCreateInfo, BufferUsage},
    command_buffer::{AutoCommandBufferBuilder, CommandBufferUsage, CopyImageToBufferInfo},
    device::DeviceExtensions,
    format::Format,
    image::{Image, ImageCreateInfo, ImageUsage},
    instance::{Instance, InstanceCreateInfo, InstanceExtensions},
    memory::allocator::{AllocationCreateInfo, MemoryTypeFilter, StandardMemoryAllocator},
    swapchain::{Surface, Swapchain, SwapchainCreateInfo, SwapchainPresentInfo, acquire_next_image},
    sync::{self, GpuFuture},
};
use winit::{
    event::{Event, WindowEvent},
    event_loop::EventLoop,
    platform::pump_events::EventLoopExtPumpEvents,
    window::Window,
};

fn main() -> Result<()> {
    let mut flags = pico_args::Arguments::from_env();
    let frames = flags.opt_value_from_str("--frames")?;
    match flags.opt_value_from_str("--output")? {
        Some(output) => draw_to_file(frames.unwrap_or(120), output),
        None => draw_in_window(frames.unwrap_or(u64::MAX)),
    }
}

fn create_instance(enabled_extensions: InstanceExtensions) -> Result<Arc<Instance>> {
    Ok(Instance::new(VulkanLibrary::new()?, InstanceCreateInfo { enabled_extensions, ..Default::default() })?)
}

#[expect(deprecated, reason = "a plain loop is shorter than an application handler")]
fn draw_in_window(frames: u64) -> Result<()> {
    let mut events = EventLoop::new()?;
    let instance = create_instance(Surface::required_extensions(&events)?)?;
    let (queue, gpu) = sharing::open(&instance, DeviceExtensions { khr_swapchain: true, ..Default::default() })?;
    let window = Arc::new(events.create_window(Window::default_attributes().with_title("CUDA in vulkano"))?);
    let (device, surface) = (queue.device().clone(), Surface::from_window(instance, window.clone())?);
    let info = SwapchainCreateInfo {
        min_image_count: device.physical_device().surface_capabilities(&surface, Default::default())?.min_image_count,
        image_format: Format::B8G8R8A8_UNORM,
        image_extent: window.inner_size().into(),
        image_usage: ImageUsage::COLOR_ATTACHMENT,
        ..Default::default()
    };
    let mut flag = Flag::new(queue.clone(), &gpu, info.image_format)?;
    let (mut swapchain, mut images) = Swapchain::new(device.clone(), surface, info)?;
    let (start, mut last, mut is_stale, mut is_closed) =
        (Instant::now(), sync::now(device.clone()).boxed(), false, false);
    for _ in 0..frames {
        events.pump_events(Some(Default::default()), |event, _| {
            is_closed |= matches!(event, Event::WindowEvent { event: WindowEvent::CloseRequested, .. });
        });
        let image_extent: [u32; 2] = window.inner_size().into();
        if is_closed {
            break;
        } else if image_extent.contains(&0) {
            continue;
        } else if std::mem::take(&mut is_stale) || image_extent != swapchain.image_extent() {
            (swapchain, images) =
                swapchain.recreate(SwapchainCreateInfo { image_extent, ..swapchain.create_info() })?;
        }
        let (index, _, acquired) = match acquire_next_image(swapchain.clone(), None) {
            Err(Validated::Error(VulkanError::OutOfDate)) => {
                is_stale = true;
                continue;
            }
            acquired => acquired?,
        };
        last.cleanup_finished();
        let (target, seconds) = (images[index as usize].clone(), start.elapsed().as_secs_f32());
        let present = SwapchainPresentInfo::swapchain_image_index(swapchain.clone(), index);
        let presented = flag.draw(target, seconds, |commands| {
            let drawn = last.join(acquired).then_execute(queue.clone(), commands)?.then_signal_semaphore();
            Ok(drawn.then_swapchain_present(queue.clone(), present).then_signal_fence_and_flush())
        })?;
        (last, is_stale) = match presented {
            Err(Validated::Error(VulkanError::OutOfDate)) => (sync::now(device.clone()).boxed(), true),
            presented => (presented?.boxed(), false),
        };
    }
    Ok(())
}

fn draw_to_file(frames: u64, output: PathBuf) -> Result<()> {
    let (queue, gpu) = sharing::open(&create_instance(Default::default())?, Default::default())?;
    let (device, format, [width, height]) = (queue.device().clone(), Format::R8G8B8A8_UNORM, [640, 360]);
    let mut flag = Flag::new(queue.clone(), &gpu, format)?;
    let memory = Arc::new(StandardMemoryAllocator::new_default(device.clone()));
    let usage = ImageUsage::COLOR_ATTACHMENT | ImageUsage::TRANSFER_SRC;
    let info = ImageCreateInfo { format, extent: [width, height, 1], usage, ..Default::default() };
    let target = Image::new(memory.clone(), info, Default::default())?;
    let mut last = sync::now(device).boxed();
    for frame in 0..frames {
        last.cleanup_finished();
        let submit = |commands| Ok(last.then_execute(queue.clone(), commands)?.then_signal_fence_and_flush()?);
        last = flag.draw(target.clone(), frame as f32 / 60.0, submit)?.boxed();
    }

    let info = BufferCreateInfo { usage: BufferUsage::TRANSFER_DST, ..Default::default() };
    let on_host =
        AllocationCreateInfo { memory_type_filter: MemoryTypeFilter::HOST_RANDOM_ACCESS, ..Default::default() };
    let pixels = Buffer::new_slice::<u8>(memory, info, on_host, (4 * width * height).into())?;
    let (family, usage) = (queue.queue_family_index(), CommandBufferUsage::OneTimeSubmit);
    let mut copy = AutoCommandBufferBuilder::primary(flag.allocator.clone(), family, usage)?;
    copy.copy_image_to_buffer(CopyImageToBufferInfo::image_buffer(target, pixels.clone()))?;
    last.then_execute(queue, copy.build()?)?.then_signal_fence_and_flush()?.wait(None)?;
    Ok(image::save_buffer(output, &pixels.read()?, width, height, image::ColorType::Rgba8)?)
}
