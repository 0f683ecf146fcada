//! Buffers, and those that can be exported.
#![allow(unsafe_code)]

use std::{ffi::CStr, sync::Arc};

use ash::{khr, vk};

use super::{Dedicated, Device, Memory, Owned, memory::OPAQUE_FD};
use crate::error::{Call, Error, Result};

/// The usages of Vulkan 1.0, from `TRANSFER_SRC` to `INDIRECT_BUFFER`. The others need features of the device.
const KNOWN_USAGE: vk::BufferUsageFlags =
    vk::BufferUsageFlags::from_raw(2 * vk::BufferUsageFlags::INDIRECT_BUFFER.as_raw() - 1);

/// The usages that each extension brings. All are reached by address.
pub(crate) const EXTENSION_USAGES: [(&CStr, vk::BufferUsageFlags); 2] = [
    (
        khr::acceleration_structure::NAME,
        vk::BufferUsageFlags::from_raw(
            vk::BufferUsageFlags::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR.as_raw()
                | vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR.as_raw(),
        ),
    ),
    (khr::ray_tracing_pipeline::NAME, vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR),
];

/// A buffer that may not have memory yet.
pub(crate) struct Buffer {
    owned: Owned<vk::Buffer>,
    pub requirements: vk::MemoryRequirements,
    pub dedicated: Dedicated,
}

impl Buffer {
    /// A buffer for memory that is exported or imported.
    pub fn external(device: &Arc<Device>, size: u64, usage: vk::BufferUsageFlags) -> Result<Self> {
        device.check_buffer_usage(usage)?;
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
        let owned = unsafe { device.own("vkCreateBuffer", device.raw.create_buffer(&info, None)) }?;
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
    fn check_buffer_usage(&self, usage: vk::BufferUsageFlags) -> Result<()> {
        let mut rest = usage & !KNOWN_USAGE;
        let needs_address = !rest.is_empty();
        for (extension, brought) in EXTENSION_USAGES {
            if rest.intersects(brought) && !self.has(extension) {
                let (usage, name) = (rest & brought, extension.to_string_lossy());
                return Err(Error::unsupported(format!("a buffer with {usage:?} needs {name}, which is not enabled"))
                    .with_remedy("name it in GpuBuilder::device_extensions or, in wgpu, ask for ray queries"));
            }
            rest &= !brought;
        }
        rest &= !vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        if !rest.is_empty() {
            return Err(Error::unsupported(format!("vkcuda cannot create a buffer with {rest:?}"))
                .with_remedy("create it in the engine, and share it with Queue::import_buffer"));
        }
        if needs_address { self.check_addresses() } else { Ok(()) }
    }

    pub fn check_addresses(&self) -> Result<()> {
        let lacking = || Error::unsupported("a buffer's SHADER_DEVICE_ADDRESS needs bufferDeviceAddress, which is off");
        match (self.has_addresses, self.owned) {
            (true, _) => Ok(()),
            (false, true) => Err(lacking().with_remedy("update the Vulkan driver")),
            (false, false) => {
                Err(lacking().with_remedy("call Requirements::with_addresses before creating the device"))
            }
        }
    }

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
