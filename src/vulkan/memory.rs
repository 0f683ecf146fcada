//! Device memory, and its way in and out as a descriptor.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;

use super::{Device, Owned};
use crate::{
    error::{Call, Error, Result},
    os::ExternalHandle,
};

pub(super) const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

/// The one resource that an allocation is for, if it is for one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dedicated {
    No,
    Image(vk::Image),
    Buffer(vk::Buffer),
}

pub(crate) struct Memory {
    owned: Owned<vk::DeviceMemory>,
    pub size: u64,
    pub type_index: u32,
    pub dedicated: bool,
}

impl Memory {
    /// Memory that stays in this device.
    pub fn private(device: &Arc<Device>, size: u64, type_index: u32) -> Result<Self> {
        Self::allocate(device, Default::default(), size, type_index, Dedicated::No)
    }

    pub fn exportable(device: &Arc<Device>, size: u64, type_index: u32, dedicated: Dedicated) -> Result<Self> {
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(OPAQUE_FD);
        let mut only_for = match dedicated {
            Dedicated::No => None,
            Dedicated::Image(image) => Some(vk::MemoryDedicatedAllocateInfo::default().image(image)),
            Dedicated::Buffer(buffer) => Some(vk::MemoryDedicatedAllocateInfo::default().buffer(buffer)),
        };
        let mut info = vk::MemoryAllocateInfo::default().push_next(&mut export);
        if let Some(only_for) = &mut only_for {
            info = info.push_next(only_for);
        }
        Self::allocate(device, info, size, type_index, dedicated)
    }

    /// # Safety
    /// `handle` is an opaque descriptor of `size` bytes of this physical device's memory, of `type_index`, not dedicated.
    pub unsafe fn import(device: &Arc<Device>, handle: ExternalHandle, size: u64, type_index: u32) -> Result<Self> {
        device.quirks.for_import(handle).give(|fd| {
            let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(OPAQUE_FD).fd(fd);
            Self::allocate(
                device,
                vk::MemoryAllocateInfo::default().push_next(&mut import),
                size,
                type_index,
                Dedicated::No,
            )
        })
    }

    fn allocate(
        device: &Arc<Device>,
        info: vk::MemoryAllocateInfo<'_>,
        size: u64,
        type_index: u32,
        dedicated: Dedicated,
    ) -> Result<Self> {
        device.check_allocation(size)?;
        let heap = device.memory_types.memory_types.get(type_index as usize).map(|memory| memory.heap_index);
        let heap =
            heap.and_then(|heap| device.memory_types.memory_heaps.get(heap as usize)).map_or(0, |heap| heap.size);
        if size > heap {
            return Err(Error::out_of_memory(format!("{size} bytes are more than the device's heap of {heap}")));
        }
        let mut addressable = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let may_have_address = device.has_addresses && !matches!(dedicated, Dedicated::Image(_));
        let info = if may_have_address { info.push_next(&mut addressable) } else { info };
        let dedicated = dedicated != Dedicated::No;
        // SAFETY: the type exists, the size fits its heap, and the chain outlives the call.
        let owned = unsafe {
            device.own(
                "vkAllocateMemory",
                device.raw.allocate_memory(&info.allocation_size(size).memory_type_index(type_index), None),
            )
        }?;
        Ok(Self { owned, size, type_index, dedicated })
    }

    pub fn raw(&self) -> vk::DeviceMemory {
        self.owned.raw
    }

    /// A new descriptor.
    ///
    /// # Safety
    /// It came from [`Memory::exportable`].
    pub unsafe fn export(&self) -> Result<ExternalHandle> {
        // SAFETY: the caller's promise, and this memory is alive.
        unsafe { self.owned.device.export_memory(self.raw()) }
    }

    /// Maps all of it, until it is dropped.
    ///
    /// # Safety
    /// The memory is host-visible, and not mapped yet.
    pub unsafe fn map(&mut self) -> Result<*mut u8> {
        // SAFETY: the caller's promise.
        let address = unsafe { self.owned.device.raw.map_memory(self.raw(), 0, vk::WHOLE_SIZE, Default::default()) };
        Ok(address.call("vkMapMemory")?.cast())
    }
}

impl Device {
    /// # Safety
    /// `memory` is of this device, and was allocated for export as an opaque descriptor.
    pub unsafe fn export_memory(&self, memory: vk::DeviceMemory) -> Result<ExternalHandle> {
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(OPAQUE_FD);
        // SAFETY: the caller's promise.
        let fd = unsafe { self.memory_fd.get_memory_fd(&info) }.call("vkGetMemoryFdKHR")?;
        self.quirks.note_export(fd);
        // SAFETY: each call returns a new descriptor that belongs to the application.
        unsafe { ExternalHandle::exported_by("vkGetMemoryFdKHR", fd) }
    }
}
