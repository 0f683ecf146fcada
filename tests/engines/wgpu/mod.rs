//! Textures and buffers shared with wgpu. Each version's file includes this one.

mod adopting;
mod lifetimes;
mod refusals;
mod sharing;
#[cfg(feature = "window")]
mod surface;

use std::ops::{Deref, DerefMut};

use api::Interop;
use vkcuda::{Backend, Gpu, Result};
use wgpu::hal::api::Vulkan;

use super::{FORGIVES_A_DISCARD, api, texture_desc, wgpu};
use crate::{
    common::{Messages, load_drivers},
    messenger::Messenger,
};

/// wgpu's instance under validation. It goes last, so that leaks count.
struct Validated {
    _messenger: Messenger,
    instance: wgpu::Instance,
    _messages: Messages,
}

impl Validated {
    fn new() -> Self {
        load_drivers();
        let (backends, flags) = (wgpu::Backends::VULKAN, wgpu::InstanceFlags::debugging());
        let desc =
            wgpu::InstanceDescriptor { backends, flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
        let (instance, messages) = (wgpu::Instance::new(desc), Messages::default());
        // SAFETY: these flags enable the debug extension, and the instance outlives the messenger.
        let messenger = unsafe {
            let shared = instance.as_hal::<Vulkan>().unwrap().shared_instance();
            Messenger::new(shared.entry(), shared.raw_instance(), messages.reporter()).unwrap()
        };
        Self { _messenger: messenger, instance, _messages: messages }
    }

    fn open(&self, backend: Backend) -> Result<Interop> {
        let interop = open_on(&self.instance, backend)?;
        let gpu = interop.gpu();
        // SAFETY: the physical device is of this instance.
        let layers = unsafe { gpu.instance().enumerate_device_layer_properties(gpu.physical_device()) }?;
        // wgpu goes on without the layer where it is missing.
        assert!(layers.iter().any(|layer| layer.layer_name_as_c_str() == Ok(c"VK_LAYER_KHRONOS_validation")));
        Ok(interop)
    }
}

fn open_on(instance: &wgpu::Instance, backend: Backend) -> Result<Interop> {
    let builder = Gpu::builder().backend(backend);
    Interop::open(&api::find_adapter(instance, &builder)?, &Default::default(), &builder)
}

struct Opened {
    interop: Interop,
    _validated: Validated,
}

fn open(backend: Backend) -> Result<Opened> {
    let validated = Validated::new();
    Ok(Opened { interop: validated.open(backend)?, _validated: validated })
}

impl Deref for Opened {
    type Target = Interop;

    fn deref(&self) -> &Interop {
        &self.interop
    }
}

impl DerefMut for Opened {
    fn deref_mut(&mut self) -> &mut Interop {
        &mut self.interop
    }
}

fn level_of(texture: &wgpu::Texture, mip_level: u32) -> (wgpu::TexelCopyTextureInfo<'_>, wgpu::Extent3d) {
    let size = texture.size().mip_level_size(mip_level, texture.dimension());
    (wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() }, size)
}

fn layout(bytes_per_row: u32, size: wgpu::Extent3d) -> wgpu::TexelCopyBufferLayout {
    wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(bytes_per_row), rows_per_image: Some(size.height) }
}

/// Leaves the write pending, for a hand-off to flush.
fn write(queue: &wgpu::Queue, texture: &wgpu::Texture, level: u32, words: &[u32]) {
    let (level, size) = level_of(texture, level);
    queue.write_texture(level, bytemuck::cast_slice(words), layout(4 * size.width, size), size);
}

type DeviceAndQueue = (wgpu::Device, wgpu::Queue);

fn handles(interop: &Interop) -> DeviceAndQueue {
    (interop.device().clone(), interop.queue().clone())
}

/// Words that wgpu has been told to copy for the host, in rows of which only the start counts.
struct Readback {
    device: wgpu::Device,
    buffer: wgpu::Buffer,
    row: usize,
    pitch: usize,
}

impl Readback {
    fn of_texture(device: &DeviceAndQueue, texture: &wgpu::Texture, level: u32) -> Self {
        let (level, size) = level_of(texture, level);
        let pitch = size.width.next_multiple_of(64);
        let rows = size.height * size.depth_or_array_layers;
        Self::start(device, [size.width, pitch, rows].map(|count| count as usize), |encoder, buffer| {
            let to = wgpu::TexelCopyBufferInfo { buffer, layout: layout(4 * pitch, size) };
            encoder.copy_texture_to_buffer(level, to, size);
        })
    }

    fn of_buffer(device: &DeviceAndQueue, from: &wgpu::Buffer) -> Self {
        let words = from.size() as usize / 4;
        Self::start(device, [words, words, 1], |encoder, to| encoder.copy_buffer_to_buffer(from, 0, to, 0, None))
    }

    fn start(
        (device, queue): &DeviceAndQueue,
        [row, pitch, rows]: [usize; 3],
        copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Self {
        let (size, usage) = (4 * (pitch * rows) as u64, wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ);
        let buffer =
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let mut encoder = device.create_command_encoder(&Default::default());
        copy(&mut encoder, &buffer);
        queue.submit([encoder.finish()]);
        Self { device: device.clone(), buffer, row, pitch }
    }

    fn words(&self) -> Vec<u32> {
        self.buffer.map_async(wgpu::MapMode::Read, .., |mapped| mapped.unwrap());
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        let padded: Vec<u32> = bytemuck::pod_collect_to_vec(&self.buffer.get_mapped_range(..).unwrap());
        padded.chunks(self.pitch).flat_map(|row| &row[..self.row]).copied().collect()
    }
}
