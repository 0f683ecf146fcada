//! Shares images and buffers that an engine has allocated itself.
#![allow(unsafe_code)]

use std::fmt;

use ash::vk;
use bytemuck::Pod;

use crate::{
    error::{Error, Result},
    gpu::{
        Buffer, Context, Gpu, Image, Queue, Sealed,
        resource::{Allowed, transfer::check_usage},
    },
    sync::Binding,
    types::{Format, ImageDesc},
};

/// The engine's allocation that a resource is bound to. It was made with `VkExportMemoryAllocateInfo` for `OPAQUE_FD`.
#[must_use]
pub struct EngineMemory {
    binding: Binding,
    owner: Box<dyn Send + Sync>,
}

impl EngineMemory {
    /// `info` is what `memory` was allocated with: the size is that of the whole allocation.
    pub fn new(memory: vk::DeviceMemory, info: &vk::MemoryAllocateInfo<'_>) -> Self {
        let (size, type_index) = (info.allocation_size, info.memory_type_index);
        Self { binding: Binding { memory, size, offset: 0, type_index, dedicated: false }, owner: Box::new(()) }
    }

    /// Sets the offset at which the resource is bound.
    pub fn with_offset(mut self, offset: u64) -> Self {
        self.binding.offset = offset;
        self
    }

    /// Says whether the allocation was made with `VkMemoryDedicatedAllocateInfo` for this resource.
    pub fn with_dedicated(mut self, dedicated: bool) -> Self {
        self.binding.dedicated = dedicated;
        self
    }

    /// Gives a value to drop, on any thread, when vkcuda has finished with the resource or has refused it: the moment
    /// from which the engine may destroy both. It must not hold the [`Gpu`] or anything made from it.
    pub fn with_owner(self, owner: impl Send + Sync + 'static) -> Self {
        Self { owner: Box::new(owner), ..self }
    }

    fn check(&self, context: &Context, needs: vk::MemoryRequirements) -> Result<()> {
        let Binding { size, offset, type_index, dedicated, .. } = self.binding;
        let types = context.vulkan.memory_types.memory_types_as_slice();
        let flags = types.get(type_index as usize).map(|memory| memory.property_flags).unwrap_or_default();
        if offset.checked_add(needs.size).is_none_or(|end| end > size) {
            Err(Error::invalid(format!("{} bytes at offset {offset} pass the allocation's size of {size}", needs.size)))
        } else if !offset.is_multiple_of(needs.alignment) {
            Err(Error::invalid(format!("the offset {offset} is not a multiple of the alignment {}", needs.alignment)))
        } else if dedicated && offset != 0 {
            Err(Error::invalid(format!("a dedicated allocation is bound at offset 0, not {offset}")))
        } else if !flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL) {
            Err(Error::unsupported(format!("memory type {type_index} is not device-local, so it cannot be shared")))
        } else if needs.memory_type_bits >> type_index & 1 == 0 {
            Err(Error::invalid(format!("the resource cannot be bound to memory type {type_index}")))
        } else if dedicated && !context.capabilities.imports_dedicated_memory {
            Err(Error::unsupported(format!("the {} back end cannot import a dedicated allocation", context.backend)))
        } else {
            Ok(())
        }
    }
}

impl Gpu {
    /// What an engine creates an image with, so that [`Queue::import_image`] accepts it as `desc` on this back end.
    /// The engine adds a `VkExternalMemoryImageCreateInfo` for `OPAQUE_FD`.
    pub fn image_create_info(&self, desc: &ImageDesc) -> Result<vk::ImageCreateInfo<'static>> {
        self.context.check_image(desc)
    }
}

impl Queue {
    /// Shares the engine's own image, with its contents. This queue holds the result: release it to let CUDA in.
    ///
    /// An image that would not map exactly as `desc` is refused. [`Gpu::image_create_info`] gives one that does.
    ///
    /// # Safety
    /// - `image` was made on this device with `info`, for `OPAQUE_FD`, and is bound to `memory` as that describes.
    /// - This queue's family owns it, and the work submitted before the first release leaves it in its resting layout.
    /// - From now on the engine uses it only while a queue holds it.
    /// - Both live until vkcuda drops the [owner](EngineMemory::with_owner), as it has when the result is released
    ///   and dropped, and [`Gpu::wait_idle`] has then succeeded.
    pub unsafe fn import_image(
        &mut self,
        image: vk::Image,
        info: &vk::ImageCreateInfo<'_>,
        desc: &ImageDesc,
        memory: EngineMemory,
    ) -> Result<Image> {
        let (context, desc) = (self.lane.context(), &desc.with_usage(info.usage));
        desc.with_samples(info.samples.as_raw()).validate()?;
        check_same(info, &context.check_image(desc)?)?;
        check_transfer_layout(desc)?;
        // SAFETY: the caller promises a live image of this device.
        memory.check(context, unsafe { context.vulkan.image_requirements(image) })?;
        let needs_dedicated = desc.format() == Format::D16Unorm || desc.is_linear();
        if needs_dedicated && context.vulkan.quirks.garbles_undedicated_images && !memory.binding.dedicated {
            let what = if desc.is_linear() { "an image with linear tiling" } else { "a D16Unorm image" };
            return Err(Error::unsupported(format!("CUDA garbles {what} unless its allocation is dedicated")));
        }
        // SAFETY: the caller's promise, and the checks above.
        let image = unsafe { Image::share(context, desc, (image, Allowed::by(info)), memory.binding, memory.owner) }?;
        self.lane.hold(image.resource());
        Ok(image)
    }

    /// Shares the engine's own buffer, with its contents, as every whole `T` that fits in it. This queue holds the
    /// result: release it to let CUDA in.
    ///
    /// # Safety
    /// As for [`Queue::import_image`], less the layout.
    pub unsafe fn import_buffer<T: Pod>(
        &mut self,
        buffer: vk::Buffer,
        info: &vk::BufferCreateInfo<'_>,
        memory: EngineMemory,
    ) -> Result<Buffer<T>> {
        let context = self.lane.context();
        if !info.flags.is_empty() || info.sharing_mode != vk::SharingMode::EXCLUSIVE {
            return Err(Error::unsupported(format!(
                "a buffer with the flags {:?} and {:?} sharing cannot be shared: it needs none, and EXCLUSIVE",
                info.flags, info.sharing_mode
            )));
        }
        // SAFETY: the caller promises a live buffer of this device.
        memory.check(context, unsafe { context.vulkan.raw.get_buffer_memory_requirements(buffer) })?;
        let (offset, alignment) = (memory.binding.offset, align_of::<T>() as u64);
        if !offset.is_multiple_of(alignment) {
            return Err(Error::invalid(format!("the offset {offset} is not a multiple of T's alignment {alignment}")));
        }
        let len = (info.size as usize).checked_div(size_of::<T>()).unwrap_or(0);
        // SAFETY: the caller's promise, and the checks above.
        let buffer = unsafe { Buffer::share(context, (buffer, info.usage), len, memory.binding, memory.owner) }?;
        self.lane.hold(buffer.resource());
        Ok(buffer)
    }
}

/// Our own images always have both transfer usages, and an engine's may lack the one that its resting layout needs.
pub(super) fn check_transfer_layout(desc: &ImageDesc) -> Result<()> {
    let needed = match desc.resting_layout() {
        vk::ImageLayout::TRANSFER_SRC_OPTIMAL => vk::ImageUsageFlags::TRANSFER_SRC,
        vk::ImageLayout::TRANSFER_DST_OPTIMAL => vk::ImageUsageFlags::TRANSFER_DST,
        _ => return Ok(()),
    };
    check_usage(desc.usage().contains(needed), needed)
}

/// Refuses an image whose memory layout may differ from the one that CUDA will assume.
fn check_same(given: &vk::ImageCreateInfo<'_>, needed: &vk::ImageCreateInfo<'_>) -> Result<()> {
    macro_rules! compare {
        ($($field:ident),*) => {$(
            if given.$field != needed.$field {
                return Err(Error::unsupported(format!(
                    "the image cannot be mapped exactly: its {} is {:?}, and must be {:?}",
                    stringify!($field), given.$field, needed.$field
                ))
                .with_remedy("create it from Gpu::image_create_info; a layered image needs one mip level or all"));
            }
        )*};
    }
    compare!(image_type, format, extent, array_layers, mip_levels, tiling, flags, sharing_mode);
    Ok(())
}

impl fmt::Debug for EngineMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EngineMemory").field(&self.binding).finish()
    }
}
