//! An engine's own images and buffers, which only kernels in its command buffers use.
#![allow(unsafe_code)]

use ash::vk;
use bytemuck::Pod;

use super::{Allowed, import::check_transfer_layout};
use crate::{
    backend::{Handle, Level, Place},
    error::{Error, Result},
    gpu::{Buffer, Gpu, Image, Keeper},
    sync::{Ownership, Target},
    types::ImageDesc,
};

impl Gpu {
    /// Lets an [`Encoder`](crate::Encoder)'s scopes take the engine's own image, which need not be exportable. It is
    /// not shared, so nothing else accepts the result.
    ///
    /// `desc` gives the shape that kernels see, the levels and layers that they reach, and the layout that the image is
    /// in around each scope. A surface needs the usage `STORAGE`, and a texture `SAMPLED`.
    ///
    /// # Safety
    /// `image` was made on this device with `info` and is bound to memory. It lives for as long as the result is used.
    pub unsafe fn unshared_image(
        &self,
        image: vk::Image,
        info: &vk::ImageCreateInfo<'_>,
        desc: &ImageDesc,
    ) -> Result<Image> {
        // SAFETY: the caller's promise.
        unsafe { self.unshared_image_of(image, info, desc, ()) }
    }

    /// # Safety
    /// As for [`Gpu::unshared_image`], where `owner` may be what keeps the image alive.
    pub(crate) unsafe fn unshared_image_of(
        &self,
        image: vk::Image,
        info: &vk::ImageCreateInfo<'_>,
        desc: &ImageDesc,
        owner: impl Send + Sync + 'static,
    ) -> Result<Image> {
        self.supports_in_queue()?;
        let desc = &desc.with_usage(info.usage);
        desc.with_samples(info.samples.as_raw()).validate()?;
        check_transfer_layout(desc)?;
        check_within(desc, info)?;
        // The back end has no part of it.
        let level = |level| Level { place: Place::Array(0), extent: desc.level_extent(level) };
        let keeper = self.unshared(Image::target(image, desc), owner);
        Ok(Image::assemble(keeper, image, desc, Allowed::by(info), (0..desc.levels()).map(level).collect()))
    }

    /// As [`Gpu::unshared_image`], for every whole `T` that fits in a buffer with the usage `SHADER_DEVICE_ADDRESS`.
    ///
    /// # Safety
    /// `buffer` was made on this device with `info` and is bound to memory. It lives for as long as the result is used.
    pub unsafe fn unshared_buffer<T: Pod>(
        &self,
        buffer: vk::Buffer,
        info: &vk::BufferCreateInfo<'_>,
    ) -> Result<Buffer<T>> {
        self.supports_in_queue()?;
        let len = (info.size as usize).checked_div(size_of::<T>()).unwrap_or(0);
        Buffer::<T>::checked_bytes(len)?;
        // SAFETY: the caller's promise.
        let buffer = unsafe { Buffer::assemble(self.unshared(Target::Buffer(buffer), ()), (buffer, info.usage), len) };
        match buffer.vulkan_address {
            Some(address) if address.is_multiple_of(align_of::<T>() as u64) => Ok(buffer),
            Some(_) => Err(Error::invalid(format!("the buffer's address is not aligned to {}", align_of::<T>()))),
            None => Err(Error::unsupported("a kernel reaches a buffer by its address, and this one has none")
                .with_remedy("create it with the usage SHADER_DEVICE_ADDRESS")),
        }
    }

    fn unshared(&self, target: Target, owner: impl Send + Sync + 'static) -> Keeper {
        let keeper = Keeper::new(&self.context, target, None, Handle::new(0, ()), owner);
        *keeper.ownership() = Ownership::unshared();
        keeper
    }
}

/// Refuses a description of something that the image does not have.
fn check_within(desc: &ImageDesc, info: &vk::ImageCreateInfo<'_>) -> Result<()> {
    let needed = desc.create_info(info.tiling);
    let faults = [
        (info.image_type != needed.image_type || !info.flags.contains(needed.flags), "shape"),
        (info.format != needed.format, "format"),
        (info.extent != needed.extent, "extent"),
        (info.mip_levels < desc.levels(), "mip levels"),
        (info.array_layers < desc.layers(), "layers"),
        ((info.tiling == vk::ImageTiling::OPTIMAL) == desc.is_linear(), "tiling"),
    ];
    match faults.into_iter().find(|&(differs, _)| differs) {
        Some((_, what)) => Err(Error::invalid(format!("the image and its description differ in their {what}"))),
        None => Ok(()),
    }
}
