//! One resource, mapped into the importing process.
#![allow(unsafe_code)]

use super::ResourceDesc;
use crate::{
    backend::{Device, ExportedMemory, Handle, Level},
    error::{ErrorKind, Result},
    os::ExternalHandle,
};

/// Fields drop in order: the surfaces before their arrays.
pub(super) struct Mapped {
    /// One for each level, unless the format is compressed.
    pub surfaces: Vec<Handle>,
    /// None unless the resource is an optimally tiled image.
    pub levels: Vec<Level>,
    /// Its address, or its `cudaMipmappedArray_t`.
    pub mapping: Handle,
}

impl Mapped {
    /// # Safety
    /// `desc` is valid and, if `handle` is GPU memory, true of it.
    pub unsafe fn new(device: &dyn Device, desc: &ResourceDesc, handle: ExternalHandle) -> Result<Self> {
        let memory = ExportedMemory { handle, size: desc.allocation_bytes, dedicated: desc.dedicated, type_index: 0 };
        let what = format!("GPU memory of {} bytes that holds it", desc.allocation_bytes);
        let (Some(image), Some(allocated), None) = (desc.image(), desc.allocated_image(), desc.size_bytes()) else {
            // CUDA wants a mapping's size aligned, as an allocation's is and a count of bytes is not.
            let mapping = device.map_bytes(memory, desc.offset, desc.allocation_bytes - desc.offset);
            return Ok(Self { surfaces: Vec::new(), levels: Vec::new(), mapping: refused_as(&what, mapping)? });
        };
        image.check_extent(device.limits().max_extent[image.shape() as usize], "CUDA")?;
        device.check_image(&image)?;
        let (mapping, mut levels) = refused_as(&what, device.map_array(memory, desc.offset, &allocated))?;
        levels.truncate(image.levels() as usize);
        let surfaces = levels.iter().filter(|_| !image.format().is_compressed());
        let surfaces = surfaces.map(|level| device.surface(level, image.format())).collect::<Result<_>>()?;
        Ok(Self { surfaces, levels, mapping })
    }
}

/// Only the driver can tell what a descriptor is, and it says no more than that the import failed.
pub(super) fn refused_as<T>(what: &str, imported: Result<T>) -> Result<T> {
    imported.map_err(|error| match error.kind() {
        ErrorKind::Driver => error
            .explained(ErrorKind::InvalidInput, format_args!("the descriptor is no {what}"))
            .with_remedy("pass on the descriptors of one export, in their order"),
        _ => error,
    })
}
