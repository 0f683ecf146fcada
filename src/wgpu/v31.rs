//! Textures and buffers that wgpu 31 shares with CUDA, through safe calls and with no wait on the host.
//!
//! wgpu holds a shared resource, and uses it like any other, except while it is [lent](Interop::lend).
//!
//! ```no_run
//! # fn frames(desc: &wgpu::TextureDescriptor, kernel: &vkcuda::Function) -> vkcuda::Result<()> {
//! use vkcuda::{Gpu, Grid, wgpu::Interop};
//!
//! let instance = wgpu::Instance::default();
//! let adapter = vkcuda::wgpu::find_adapter(&instance, &Gpu::builder())?;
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
mod interop;

pub use ::wgpu;

pub use self::interop::*;

mod version {
    use std::{
        borrow::Cow,
        panic::{AssertUnwindSafe, catch_unwind},
        time::Duration,
    };

    use super::{
        interop::{not_vulkan, refusal, timed_out},
        wgpu::{
            self,
            hal::{self, api::Vulkan},
            wgc::device::{DeviceError, WaitIdleError},
        },
    };
    use crate::error::{Error, ErrorKind, Result};

    /// The checks and defaults of `request_device`, which a device from wgpu-hal goes without.
    pub fn checked_device<'a>(
        adapter: &wgpu::Adapter,
        desc: &wgpu::DeviceDescriptor<'a>,
    ) -> Result<wgpu::DeviceDescriptor<'a>> {
        let mut checked = desc.map_label(|label| label.map(Cow::Borrowed));
        (adapter.as_core().ok_or_else(not_vulkan)?.validate_device_descriptor(&mut checked))
            .map_err(|error| refusal(ErrorKind::Unsupported, "the device descriptor", &error))?;
        let (required_features, required_limits) = (checked.required_features, checked.required_limits);
        Ok(wgpu::DeviceDescriptor { required_features, required_limits, ..desc.clone() })
    }

    /// The checks of `create_texture`. A refusal is the result, or goes to the caller's error scopes.
    pub fn check_texture(device: &wgpu::Device, desc: &wgpu::TextureDescriptor<'_>) -> Result<()> {
        let desc = desc.map_label_and_view_formats(|label| label.map(Cow::from), |formats| formats.to_vec());
        (device.as_core().ok_or_else(not_vulkan)?.validate_texture_descriptor(&desc).map(drop))
            .map_err(|error| refusal(ErrorKind::InvalidInput, "the texture", &error))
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
            texture_binding_view_dimension: None,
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
            texture_binding_view_dimension: desc.texture_binding_view_dimension,
            view_formats: Vec::new(),
        }
    }

    /// # Safety
    /// The texture is of this device, matches `desc`, has contents, and is in the layout of `state`.
    pub unsafe fn wrap_texture(
        device: &wgpu::Device,
        raw: hal::vulkan::Texture,
        desc: &wgpu::TextureDescriptor<'_>,
        state: wgpu::TextureUses,
    ) -> wgpu::Texture {
        // SAFETY: the caller's promise.
        unsafe { device.create_texture_from_hal::<Vulkan>(raw, desc, state, true) }
    }

    /// Keeps wgpu from clearing a texture that it takes to be unwritten or discarded.
    ///
    /// # Safety
    /// Every texel is written before it is read.
    pub unsafe fn mark_written(texture: &wgpu::Texture) {
        // SAFETY: the caller's promise.
        unsafe { texture.mark_externally_initialized() }
    }

    /// Readies one of wgpu's own textures for kernels. Here [`mark_written`] does all that is needed.
    pub fn prepare_unshared(_: &wgpu::Device, _: &wgpu::Queue, _: &wgpu::Texture) -> Result<()> {
        Ok(())
    }

    pub fn is_alive(device: &wgpu::Device) -> bool {
        device.as_core().is_some_and(|device| device.is_valid())
    }

    /// Gives `None` if wgpu says that it has not submitted.
    pub fn submit(
        queue: &wgpu::Queue,
        commands: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> Option<wgpu::SubmissionIndex> {
        queue.submit(commands)
    }

    /// Whether an error during the submit that gave this index was its own, and not that of a callback.
    pub fn was_refused(_: &wgpu::Device, _: wgpu::SubmissionIndex) -> bool {
        false
    }

    /// Waits for all that the device's queue has been given. A lost device has finished.
    pub fn wait(device: &wgpu::Device, timeout: Duration) -> Result<()> {
        let wait = wgpu::wgt::PollType::Wait { submission_index: None, timeout: Some(timeout) };
        // The `poll` of `wgpu::Device` panics on a lost device.
        match catch_unwind(AssertUnwindSafe(|| device.as_core().map(|device| device.poll(wait)))) {
            Ok(None | Some(Ok(_) | Err(WaitIdleError::Device(DeviceError::Lost)))) => Ok(()),
            Ok(Some(Err(WaitIdleError::Timeout))) => Err(timed_out(timeout)),
            Ok(Some(Err(error))) => Err(refusal(ErrorKind::Driver, "to wait for its queue", &error)),
            Err(_) => Err(Error::new(ErrorKind::Driver, "a wgpu callback panicked during a wait")),
        }
    }
}
