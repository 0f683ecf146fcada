//! Textures and buffers that wgpu 30 shares with CUDA. Bevy 0.20 and eframe 0.38 are built on that version.
//!
//! wgpu holds a shared resource, and uses it like any other, except while it is [lent](Interop::lend).
//!
//! ```no_run
//! # use vkcuda::wgpu_30::wgpu;
//! # fn frames(desc: &wgpu::TextureDescriptor, kernel: &vkcuda::Function) -> vkcuda::Result<()> {
//! use vkcuda::{Gpu, Grid, wgpu_30::Interop};
//!
//! let instance = wgpu::Instance::default();
//! let adapter = vkcuda::wgpu_30::find_adapter(&instance, &Gpu::builder())?;
//! let mut interop = Interop::open(&adapter, &wgpu::DeviceDescriptor::default(), &Gpu::builder())?;
//! let (shared, mut stream) = (interop.create_texture(desc)?, interop.gpu().stream()?);
//! let view = shared.texture().create_view(&Default::default());
//!
//! // For each frame:
//! interop.lend(&[&shared], || {
//!     stream.scope(|cuda| {
//!         let (surface, [width, height]) = (cuda.image(&shared)?.surface(0)?, shared.size());
//!         // SAFETY: the kernel takes these three arguments and checks its bounds.
//!         unsafe { cuda.launch(kernel, Grid::cover(width, height), (surface, width, height)) }
//!     })
//! })?;
//! // Draw with `view`, and submit to `interop.queue()`.
//! # Ok(()) }
//! ```

#![allow(unsafe_code)]

#[path = "interop.rs"]
#[allow(clippy::duplicate_mod, reason = "it is compiled once for each version")]
mod interop;

pub use ::wgpu_30 as wgpu;

pub use self::interop::*;

/// `v31.rs` says what each function is for.
mod version {
    use std::{
        panic::{AssertUnwindSafe, catch_unwind},
        time::Duration,
    };

    use super::{
        interop::{refusal, timed_out},
        wgpu::{
            self, TextureDimension, TextureUsages, TextureViewDimension,
            hal::{self, api::Vulkan},
        },
    };
    use crate::error::{Error, ErrorKind, Result};

    pub fn checked_device<'a>(
        adapter: &wgpu::Adapter,
        desc: &wgpu::DeviceDescriptor<'a>,
    ) -> Result<wgpu::DeviceDescriptor<'a>> {
        let lacking = desc.required_features - adapter.features();
        let experimental = desc.required_features & wgpu::Features::all_experimental_mask();
        let mut fault = None;
        desc.required_limits.check_limits_with_fail_fn(&adapter.limits(), true, |name, asked, allowed| {
            fault = Some(format!("the limit {name} is {asked}, and the adapter allows {allowed}"));
        });
        if !lacking.is_empty() {
            fault = Some(format!("the adapter lacks the features {lacking}"));
        } else if !experimental.is_empty() && !desc.experimental_features.is_enabled() {
            fault = Some(format!("the features {experimental} are experimental, and those are not enabled"));
        }
        match fault {
            Some(fault) => Err(Error::unsupported(format!("wgpu refuses the device descriptor: {fault}"))),
            None => Ok(desc.clone()),
        }
    }

    /// This version checks a descriptor only by making the texture.
    pub fn check_texture(device: &wgpu::Device, desc: &wgpu::TextureDescriptor<'_>) -> Result<()> {
        device.create_texture(desc).destroy();
        Ok(())
    }

    pub fn texture_2d(
        format: wgpu::TextureFormat,
        [width, height]: [u32; 2],
        usage: wgpu::TextureUsages,
    ) -> wgpu::TextureDescriptor<'static> {
        wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            view_formats: &[],
        }
    }

    pub fn hal_texture<'a>(desc: &wgpu::TextureDescriptor<'a>, usage: wgpu::TextureUses) -> hal::TextureDescriptor<'a> {
        hal::TextureDescriptor {
            label: desc.label,
            size: desc.size,
            mip_level_count: desc.mip_level_count,
            sample_count: desc.sample_count,
            dimension: desc.dimension,
            format: desc.format,
            usage,
            memory_flags: hal::MemoryFlags::empty(),
            view_formats: Vec::new(),
        }
    }

    pub unsafe fn wrap_texture(
        device: &wgpu::Device,
        raw: hal::vulkan::Texture,
        desc: &wgpu::TextureDescriptor<'_>,
        state: wgpu::TextureUses,
    ) -> wgpu::Texture {
        // SAFETY: the caller's promise.
        unsafe { device.create_texture_from_hal::<Vulkan>(raw, desc, state) }
    }

    /// This version cannot be told. A wrapped texture starts as written, and [`prepare_unshared`] sees to the others.
    pub unsafe fn mark_written(_: &wgpu::Texture) {}

    /// Has wgpu do now the clearing that it would do on its first read, which could come after a kernel's write. A
    /// dispatch of no threads with the texture bound counts as a read.
    pub fn prepare_unshared(device: &wgpu::Device, queue: &wgpu::Queue, texture: &wgpu::Texture) -> Result<()> {
        let (format, usage) = (texture.format(), texture.usage());
        let view_dimension = match (texture.dimension(), texture.depth_or_array_layers()) {
            (TextureDimension::D1, _) => TextureViewDimension::D1,
            (TextureDimension::D2, 1) => TextureViewDimension::D2,
            (TextureDimension::D2, _) => TextureViewDimension::D2Array,
            (TextureDimension::D3, _) => TextureViewDimension::D3,
        };
        let ty = match format.sample_type(None, None) {
            Some(sample_type) if usage.contains(TextureUsages::TEXTURE_BINDING) => {
                wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false }
            }
            _ if usage.contains(TextureUsages::STORAGE_BINDING) => {
                let access = wgpu::StorageTextureAccess::WriteOnly;
                wgpu::BindingType::StorageTexture { access, format, view_dimension }
            }
            _ => {
                return Err(Error::unsupported("wgpu 30 could clear this texture after a kernel has written it")
                    .with_remedy("create it with the usage TEXTURE_BINDING or STORAGE_BINDING"));
            }
        };
        let entries =
            &[wgpu::BindGroupLayoutEntry { binding: 0, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }];
        let layout = &device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let groups = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(layout)], ..Default::default() };
        let source = wgpu::ShaderSource::Wgsl("@compute @workgroup_size(1) fn main() {}".into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&groups)),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        for base_mip_level in 0..texture.mip_level_count() {
            let level = wgpu::TextureViewDescriptor { base_mip_level, mip_level_count: Some(1), ..Default::default() };
            let view = texture.create_view(&level);
            let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::TextureView(&view) }];
            let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
            pass.set_bind_group(0, &group, &[]);
            pass.dispatch_workgroups(0, 0, 0);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
        Ok(())
    }

    /// Only a living device gives an encoder that works.
    pub fn is_alive(device: &wgpu::Device) -> bool {
        let mut encoder = device.create_command_encoder(&Default::default());
        // SAFETY: nothing is done through this.
        unsafe { encoder.as_hal_mut::<Vulkan, _, _>(|encoder| encoder.is_some()) }
    }

    pub fn submit(
        queue: &wgpu::Queue,
        commands: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> Option<wgpu::SubmissionIndex> {
        Some(queue.submit(commands))
    }

    /// A refused submit gets an index too, but that cannot be waited for.
    pub fn was_refused(device: &wgpu::Device, index: wgpu::SubmissionIndex) -> bool {
        let look = wgpu::PollType::Wait { submission_index: Some(index), timeout: Some(Duration::ZERO) };
        let answer = catch_unwind(AssertUnwindSafe(|| device.poll(look)));
        matches!(answer, Ok(Err(wgpu::PollError::WrongSubmissionIndex(..)))) || !is_alive(device)
    }

    pub fn wait(device: &wgpu::Device, timeout: Duration) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(timeout) };
        match catch_unwind(AssertUnwindSafe(|| device.poll(wait))) {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(wgpu::PollError::Timeout)) => Err(timed_out(timeout)),
            Ok(Err(error)) => Err(refusal(ErrorKind::Driver, "to wait for its queue", &error)),
            // This version reports a device that is lost during the wait only by a panic.
            Err(panic) if panic.downcast_ref::<String>().is_some_and(|text| text.contains("Device::poll")) => Ok(()),
            Err(_) => Err(Error::new(ErrorKind::Driver, "a wgpu callback panicked during a wait")),
        }
    }
}

#[cfg(test)]
mod tests {
    use ash::vk;

    use super::{
        Interop, find_adapter, version,
        wgpu::{self, BufferUsages, TextureUsages as Usages, hal::api::Vulkan},
    };
    use crate::{error::Result, gpu::Gpu, types::Backend};

    /// Only a GPU launches kernels in an encoder, so a raw clear stands for the write that wgpu does not know of.
    #[test]
    fn wgpu_does_not_clear_a_prepared_texture_later() -> Result<()> {
        let builder = Gpu::builder().backend(Backend::Cpu);
        let desc = wgpu::InstanceDescriptor::new_without_display_handle();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..desc });
        let interop = Interop::open(&find_adapter(&instance, &builder)?, &Default::default(), &builder)?;
        let (device, queue) = (interop.device(), interop.queue());
        for (usage, is_prepared) in
            [(Usages::TEXTURE_BINDING, true), (Usages::STORAGE_BINDING, true), (Usages::STORAGE_BINDING, false)]
        {
            let desc = version::texture_2d(wgpu::TextureFormat::R32Uint, [2, 2], usage | Usages::COPY_SRC);
            let texture = device.create_texture(&wgpu::TextureDescriptor { mip_level_count: 2, ..desc });
            if is_prepared {
                version::prepare_unshared(device, queue, &texture)?;
            }
            let [mut before, mut raw, mut after] = [(); 3].map(|()| device.create_command_encoder(&Default::default()));
            let state = wgpu::TextureUses::COPY_DST;
            before.transition_resources(
                [].into_iter(),
                [wgpu::TextureTransition { texture: &texture, selector: None, state }].into_iter(),
            );
            let range = vk::ImageSubresourceRange::default()
                .aspect_mask(vk::ImageAspectFlags::COLOR)
                .level_count(2)
                .layer_count(1);
            // SAFETY: wgpu gives every texture that it may have to clear this usage, and puts it in this layout first.
            unsafe {
                let (image, sevens) =
                    (texture.as_hal::<Vulkan>().unwrap().raw_handle(), vk::ClearColorValue { uint32: [7; 4] });
                raw.as_hal_mut::<Vulkan, _, _>(|encoder| {
                    let (commands, layout) = (encoder.unwrap().raw_handle(), vk::ImageLayout::TRANSFER_DST_OPTIMAL);
                    interop.gpu().device().cmd_clear_color_image(commands, image, layout, &sevens, &[range]);
                });
            }
            let usage = BufferUsages::COPY_DST | BufferUsages::MAP_READ;
            let buffer = device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 4,
                usage,
                mapped_at_creation: false,
            });
            let last_level = wgpu::TexelCopyTextureInfo { mip_level: 1, ..texture.as_image_copy() };
            let to = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout: Default::default() };
            after.copy_texture_to_buffer(last_level, to, Default::default());
            queue.submit([before.finish(), raw.finish(), after.finish()]);
            buffer.map_async(wgpu::MapMode::Read, .., |mapped| mapped.unwrap());
            device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
            assert_eq!(buffer.get_mapped_range(..).unwrap()[0], if is_prepared { 7 } else { 0 });
        }
        Ok(())
    }
}
