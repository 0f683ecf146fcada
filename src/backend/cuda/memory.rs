//! Imports and maps Vulkan's memory, and allocates memory for Vulkan to import.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::{
    context::{Context, Free, Object},
    describe,
    sys::*,
};
use crate::{
    backend::{
        ExportedMemory, Handle, Level, Place,
        ffi::{descriptor::descriptor, library::call},
    },
    error::Result,
    os::ExternalHandle,
    types::ImageDesc,
};

fn import(context: &Arc<Context>, memory: ExportedMemory) -> Result<Object> {
    let (runtime, free) = (context.runtime, Free::Runtime(context.runtime.cudaDestroyExternalMemory));
    memory.handle.give_or_lose(|fd| {
        let desc = describe::memory(fd, memory.size, memory.dedicated);
        // SAFETY: the descriptor is open, and belongs to an allocation of this size.
        unsafe { context.own(free, |raw| call!(runtime.cudaImportExternalMemory(raw, &desc))) }
    })
}

pub(super) fn map_bytes(context: &Arc<Context>, memory: ExportedMemory, offset: u64, size: u64) -> Result<Handle> {
    let (runtime, imported) = (context.runtime, import(context, memory)?);
    let desc = descriptor!(cudaExternalMemoryBufferDesc { offset: offset, size: size });
    // SAFETY: the import is alive, and CUDA checks the range against it.
    let mapping = unsafe {
        context.own(Free::Runtime(runtime.cudaFree), |raw| {
            call!(runtime.cudaExternalMemoryGetMappedBuffer(raw, imported.raw, &desc))
        })
    }?;
    // A tuple drops in order: the mapping goes before the import.
    Ok(Handle::new(mapping.raw, (mapping, imported)))
}

pub(super) fn map_array(
    context: &Arc<Context>,
    memory: ExportedMemory,
    offset: u64,
    image: &ImageDesc,
) -> Result<(Handle, Vec<Level>)> {
    let _current = context.enter()?;
    let (runtime, imported) = (context.runtime, import(context, memory)?);
    let desc = describe::mipmapped_array(offset, image);
    // SAFETY: the import is alive, and holds an image of this description at this offset.
    let mapping = unsafe {
        context.own(Free::Runtime(runtime.cudaFreeMipmappedArray), |raw| {
            call!(runtime.cudaExternalMemoryGetMappedMipmappedArray(raw, imported.raw, &desc))
        })
    }?;
    let level = |level| {
        let mut array = 0;
        // SAFETY: it writes one handle, which belongs to the mapping.
        unsafe { call!(runtime.cudaGetMipmappedArrayLevel(&mut array, mapping.raw, level)) }?;
        Ok(Level { place: Place::Array(array), extent: image.level_extent(level) })
    };
    let levels = (0..image.levels()).map(level).collect::<Result<_>>()?;
    Ok((Handle::new(mapping.raw, (mapping, imported)), levels))
}

pub(super) fn allocate(context: &Arc<Context>, size: u64, type_index: u32) -> Result<ExportedMemory> {
    let _current = context.enter()?;
    let driver = context.driver;
    let properties = descriptor!(CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        location.type_: CU_MEM_LOCATION_TYPE_DEVICE,
        location.id: context.device,
    });
    let (mut granularity, mut fd) = (1, -1);
    // SAFETY: it writes one size.
    unsafe {
        call!(driver.cuMemGetAllocationGranularity(&mut granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM))
    }?;
    let size = (size.checked_next_multiple_of(granularity as u64))
        .ok_or_else(|| crate::error::Error::out_of_memory(format!("{size} bytes cannot be allocated")))?;
    // SAFETY: each call writes one value. The new descriptor is ours, and keeps the memory after its release.
    let handle = unsafe {
        let create = |raw: &mut Raw| call!(driver.cuMemCreate(raw, size as usize, &properties, 0));
        let allocation = context.own(Free::Driver(driver.cuMemRelease), create)?;
        call!(driver.cuMemExportToShareableHandle(
            &mut fd,
            allocation.raw,
            CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            0
        ))?;
        ExternalHandle::exported_by("cuMemExportToShareableHandle", fd)?
    };
    Ok(ExportedMemory { handle, size, dedicated: false, type_index })
}

/// Reserved addresses, and the memory mapped at them.
struct AddressRange {
    context: Arc<Context>,
    address: Raw,
    size: usize,
    mapped: bool,
}

impl Drop for AddressRange {
    fn drop(&mut self) {
        let (driver, _current) = (self.context.driver, self.context.enter());
        // SAFETY: the range is ours, and the work that used it has finished.
        unsafe {
            if self.mapped {
                (driver.cuMemUnmap)(self.address, self.size);
            }
            (driver.cuMemAddressFree)(self.address, self.size);
        }
    }
}

pub(super) fn map_own(context: &Arc<Context>, memory: ExportedMemory) -> Result<Handle> {
    let _current = context.enter()?;
    let (driver, size) = (context.driver, memory.size as usize);
    // SAFETY: the descriptor is open. This import leaves it to us, and the mapping outlives the import's release.
    let allocation = unsafe {
        context.own(Free::Driver(driver.cuMemRelease), |raw| {
            let kind = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
            memory.handle.lend(|fd| call!(driver.cuMemImportFromShareableHandle(raw, fd as usize, kind)))
        })
    }?;
    let mut address = 0;
    // SAFETY: it writes one address.
    unsafe { call!(driver.cuMemAddressReserve(&mut address, size, 0, 0, 0)) }?;
    let mut range = AddressRange { context: context.clone(), address, size, mapped: false };
    // SAFETY: the range is ours, and CUDA checks the size against the allocation.
    unsafe { call!(driver.cuMemMap(address, size, 0, allocation.raw, 0)) }?;
    range.mapped = true;
    let access = descriptor!(CUmemAccessDesc {
        location.type_: CU_MEM_LOCATION_TYPE_DEVICE,
        location.id: context.device,
        flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    });
    // SAFETY: the range is mapped, and there is one descriptor.
    unsafe { call!(driver.cuMemSetAccess(address, size, &access, 1)) }?;
    Ok(Handle::new(address, range))
}
