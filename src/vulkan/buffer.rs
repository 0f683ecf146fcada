//! Buffers, and those that can be exported.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;

use super::{Dedicated, Device, Memory, Owned, memory::OPAQUE_FD};
use crate::error::{Call, Error, Result};

/// The usages of Vulkan 1.0, from `TRANSFER_SRC` to `INDIRECT_BUFFER`. The others need features of the device.
const KNOWN_USAGE: vk::BufferUsageFlags =
    vk::BufferUsageFlags::from_raw(2 * vk::BufferUsageFlags::INDIRECT_BUFFER.as_raw() - 1);

/// A buffer that may not have memory yet.
pub(crate) struct Buffer {
    owned: Owned<vk::Buffer>,
    pub requirements: vk::MemoryRequirements,
    pub dedicated: Dedicated,
}

impl Buffer {
    /// A buffer for memory that is exported or imported.
    pub fn external(device: &Arc<Device>, size: u64, usage: vk::BufferUsageFlags) -> Result<Self> {
        if !KNOWN_USAGE.contains(usage) {
            return Err(Error::unsupported(format!("vkcuda cannot create a buffer with {:?}", usage & !KNOWN_USAGE))
                .with_remedy("create it in the engine, and share it with Queue::import_buffer"));
        }
        let usage = if device.has_addresses { usage | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS } else { usage };
        let query = vk::PhysicalDeviceExternalBufferInfo::default().usage(usage | COPIES).handle_type(OPAQUE_FD);
        let mut answer = vk::ExternalBufferProperties::default();
        // SAFETY: a query of Vulkan 1.1.
        unsafe {
            device.instance.raw.get_physical_device_external_buffer_properties(device.physical, &query, &mut answer)
        };
        let features = answer.external_memory_properties.external_memory_features;
        if !features.contains(vk::ExternalMemoryFeatureFlags::EXPORTABLE) {
            return Err(Error::unsupported(format!(
                "the Vulkan driver cannot export a buffer with the usage {usage:?}"
            )));
        }
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(OPAQUE_FD);
        let info = vk::BufferCreateInfo::default().push_next(&mut external);
        // SAFETY: the usage is checked.
        let mut buffer = unsafe { Self::new(device, info, size, usage) }?;
        if features.contains(vk::ExternalMemoryFeatureFlags::DEDICATED_ONLY) {
            buffer.dedicated = Dedicated::Buffer(buffer.raw());
        }
        Ok(buffer)
    }

    /// # Safety
    /// The device supports `info` with this usage.
    pub(super) unsafe fn new(
        device: &Arc<Device>,
        info: vk::BufferCreateInfo<'_>,
        size: u64,
        usage: vk::BufferUsageFlags,
    ) -> Result<Self> {
        device.check_allocation(size)?;
        // A fill works in words, so the rounding lets it reach the last bytes.
        let info = info.size(size.max(1).next_multiple_of(4)).usage(usage | COPIES);
        // SAFETY: the caller's promise, and the size is within the limits.
        let owned = device.own("vkCreateBuffer", unsafe { device.raw.create_buffer(&info, None) })?;
        // SAFETY: the buffer was just made.
        let requirements = unsafe { device.raw.get_buffer_memory_requirements(owned.raw) };
        Ok(Self { owned, requirements, dedicated: Dedicated::No })
    }

    pub fn raw(&self) -> vk::Buffer {
        self.owned.raw
    }

    /// # Safety
    /// The buffer has no memory yet, and `memory` meets its requirements and outlives its use.
    pub unsafe fn bind(&self, memory: &Memory) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.owned.device.raw.bind_buffer_memory(self.raw(), memory.raw(), 0) }.call("vkBindBufferMemory")
    }
}

impl Device {
    /// # Safety
    /// The buffer is of this device, has the usage `SHADER_DEVICE_ADDRESS`, and is bound.
    pub unsafe fn address(&self, buffer: vk::Buffer) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer)) }
    }
}

pub(crate) const COPIES: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::TRANSFER_SRC.as_raw() | vk::BufferUsageFlags::TRANSFER_DST.as_raw(),
);
